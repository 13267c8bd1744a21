# Finds LLVM's C API and shared library. LLVM's own CMake package would need the development files of all that
# LLVM links to.
find_program(STOKER_LLVM_CONFIG NAMES llvm-config-16 llvm-config-17 llvm-config-18 llvm-config-19 llvm-config
  DOC "llvm-config of LLVM 16 to 19")
if(NOT STOKER_LLVM_CONFIG)
  message(FATAL_ERROR "LLVM was not found. Run scripts/setup, or pass -DSTOKER_LLVM_CONFIG=PATH.")
endif()

foreach(fact version includedir libfiles)
  execute_process(COMMAND ${STOKER_LLVM_CONFIG} --link-shared --${fact}
    OUTPUT_VARIABLE llvm_${fact} OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(llvm_version VERSION_LESS 16 OR llvm_version VERSION_GREATER_EQUAL 20)
  message(FATAL_ERROR "${STOKER_LLVM_CONFIG} is of LLVM ${llvm_version}, and the emulator needs 16 to 19. "
                      "Run scripts/setup, or pass -DSTOKER_LLVM_CONFIG=PATH.")
endif()

# The link that llvm-config names belongs to the development package, which users of stoker need not have.
file(REAL_PATH ${llvm_libfiles} llvm_library)

add_library(stoker_llvm INTERFACE)
target_include_directories(stoker_llvm SYSTEM INTERFACE ${llvm_includedir})
target_link_libraries(stoker_llvm INTERFACE ${llvm_library})
