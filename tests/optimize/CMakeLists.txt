stoker_test(optimize stoker_cli chat_server)
add_dependencies(test_optimize stoker stoker-emulator)
