stoker_library(worker DEPENDS stoker_verify)
