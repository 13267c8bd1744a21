# STOKER_SANITIZE and STOKER_FUZZ. Whatever a sanitizer finds ends the program.

if(STOKER_SANITIZE OR STOKER_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS STOKER_SANITIZED)
  add_link_options(-fsanitize=address,undefined)
endif()

if(STOKER_FUZZ)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "STOKER_FUZZ needs Clang: configure a fresh folder with -DCMAKE_CXX_COMPILER=clang++-16.")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
