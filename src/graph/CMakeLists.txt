stoker_library(graph DEPENDS stoker_base)
