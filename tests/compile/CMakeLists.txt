stoker_test(compile stoker_compile)
add_dependencies(test_compile stoker)
