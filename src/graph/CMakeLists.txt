stoker_library(graph HOT DEPENDS stoker_base)
