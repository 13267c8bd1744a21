stoker_test(cli stoker_cli)
