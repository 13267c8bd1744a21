stoker_test(kernel stoker_kernel stoker_spec ${CMAKE_DL_LIBS})
