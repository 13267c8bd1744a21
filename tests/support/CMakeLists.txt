add_library(stoker_test_judge STATIC specs.cpp judge.cpp)
target_include_directories(stoker_test_judge PUBLIC ..)
target_link_libraries(stoker_test_judge PUBLIC stoker_spec stoker_worker stoker_emulator)
