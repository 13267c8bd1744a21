stoker_test(verify stoker_test_judge)
