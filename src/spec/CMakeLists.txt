stoker_library(spec DEPENDS stoker_graph)
