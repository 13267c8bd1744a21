stoker_library(worker DEPENDS stoker_verify stoker_cuda)
stoker_embed(stoker_worker worker_files ${CMAKE_CURRENT_SOURCE_DIR} *.cu)
set_source_files_properties(protocol.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")

add_executable(stoker-emulator main.cpp)
target_link_libraries(stoker-emulator PRIVATE stoker_worker stoker_emulator)
