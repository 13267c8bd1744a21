find_package(CLI11 REQUIRED)
stoker_library(cli DEPENDS stoker_report stoker_spec CLI11::CLI11)
stoker_embed(stoker_cli doctor_files ${CMAKE_CURRENT_SOURCE_DIR}/doctor *.py *.cu)
target_compile_definitions(stoker_cli PRIVATE STOKER_VERSION="${PROJECT_VERSION}")

add_executable(stoker main.cpp)
target_link_libraries(stoker PRIVATE stoker_cli)
