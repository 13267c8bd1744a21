stoker_library(report DEPENDS stoker_search)
