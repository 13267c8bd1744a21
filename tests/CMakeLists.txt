find_package(GTest REQUIRED)

add_library(stoker_test_support INTERFACE)
target_include_directories(stoker_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stoker_test_support INTERFACE stoker_base GTest::gmock GTest::gtest_main)

# stoker_test(NAME target...) makes one test program, test_NAME, from the current folder's .cpp files.
# It runs in the repository's root.
function(stoker_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE stoker_test_support ${ARGN})
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file IN LISTS folders)
  cmake_path(GET file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
