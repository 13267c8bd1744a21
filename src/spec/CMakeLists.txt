stoker_library(spec DEPENDS stoker_graph)
stoker_embed(stoker_spec tracer_files ${CMAKE_CURRENT_SOURCE_DIR}/python *.py)
