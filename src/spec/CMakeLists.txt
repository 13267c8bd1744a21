stoker_library(spec DEPENDS stoker_graph)
stoker_embed(stoker_spec tracer_files ${CMAKE_CURRENT_SOURCE_DIR}/python *.py)
set_source_files_properties(python.cpp PROPERTIES
  COMPILE_DEFINITIONS STOKER_PROJECT_PYTHON="${PROJECT_SOURCE_DIR}/.venv/bin/python")
