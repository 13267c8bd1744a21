stoker_library(kernel DEPENDS stoker_graph)
stoker_embed(stoker_kernel kernel_texts ${CMAKE_CURRENT_SOURCE_DIR}/text *.txt *.cuh)
