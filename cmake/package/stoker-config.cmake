# What find_package(stoker) gives: the program as the target stoker::stoker, and stoker_add_check.

include("${CMAKE_CURRENT_LIST_DIR}/stoker-targets.cmake")

# stoker_add_check(NAME KERNELS file-or-folder... [SPEC spec] [OPTIONS argument...])
# Adds a test that runs `stoker check` in the current source folder, so paths and stoker.toml count from there.
function(stoker_add_check name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "SPEC" "KERNELS;OPTIONS")
  if(NOT DEFINED ARG_KERNELS OR DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: stoker_add_check(NAME KERNELS file-or-folder... [SPEC spec] [OPTIONS argument...])")
  endif()
  if(DEFINED ARG_SPEC)
    list(APPEND ARG_OPTIONS --spec "${ARG_SPEC}")
  endif()
  add_test(NAME "${name}" COMMAND stoker::stoker check ${ARG_OPTIONS} -- ${ARG_KERNELS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  # Two checks at once would spoil each other's timings on a GPU.
  set_tests_properties("${name}" PROPERTIES LABELS stoker RESOURCE_LOCK stoker)
endfunction()
