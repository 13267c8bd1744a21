stoker_test(kernel stoker_kernel stoker_spec stoker_lower ${CMAKE_DL_LIBS})
