stoker_library(kernel DEPENDS stoker_graph)
