# How the project's libraries are declared.

add_library(stoker_options INTERFACE)
target_include_directories(stoker_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
# Designated initializers leave out the fields whose defaults are right.
target_compile_options(stoker_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${STOKER_WERROR}>:-Werror>)
# At -O3, g++ 12 warns of overlapping copies in plain sums of strings.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(stoker_options INTERFACE -Wno-restrict)
endif()
target_link_libraries(stoker_options INTERFACE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# stoker_library(NAME [HOT] [FOLDERS sub...] [DEPENDS target...])
# Makes stoker_NAME from the .cpp files of the current folder and the named subfolders, except main.cpp.
# HOT code is optimized in every build type, since tests spend their time in it.
function(stoker_library name)
  cmake_parse_arguments(ARG "HOT" "" "FOLDERS;DEPENDS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${ARG_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(sources)
    add_library(stoker_${name} STATIC ${sources})
    target_link_libraries(stoker_${name} PUBLIC stoker_options ${ARG_DEPENDS})
    if(ARG_HOT)
      target_compile_options(stoker_${name} PRIVATE -O2)
    endif()
  else()
    add_library(stoker_${name} INTERFACE)
    target_link_libraries(stoker_${name} INTERFACE stoker_options ${ARG_DEPENDS})
  endif()
endfunction()

# stoker_embed(TARGET FUNCTION ROOT GLOB...)
# Builds the files under ROOT that match into TARGET. Declare `EmbeddedFiles FUNCTION();` in namespace
# stoker to read them (base/embedded.h).
function(stoker_embed target function root)
  list(TRANSFORM ARGN PREPEND "${root}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DROOT=${root} "-DFILES=${files}" -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    COMMENT "Embedding ${function}" VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
