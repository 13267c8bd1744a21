stoker_test(optimize stoker_kernel chat_server)
add_dependencies(test_optimize stoker stoker-emulator)
