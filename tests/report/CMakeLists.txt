stoker_test(report stoker_report)
