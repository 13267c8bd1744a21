add_subdirectory(conformance)
stoker_test(emulator stoker_conformance stoker_test_judge)

add_executable(emulator_speed speed/main.cpp rig.cpp)
target_link_libraries(emulator_speed PRIVATE stoker_emulator stoker_test_support)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_executable(fuzz_ptx fuzz/main.cpp)
  target_link_libraries(fuzz_ptx PRIVATE stoker_emulator)
  target_link_options(fuzz_ptx PRIVATE -fsanitize=fuzzer)
endif()
