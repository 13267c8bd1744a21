stoker_library(mutation DEPENDS stoker_spec stoker_worker stoker_emulator)
target_include_directories(stoker_mutation PUBLIC ..)

add_executable(stoker-mutation main.cpp)
target_link_libraries(stoker-mutation PRIVATE stoker_mutation)
target_compile_definitions(stoker-mutation PRIVATE STOKER_MUTATION_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(stoker-mutation stoker)
