stoker_library(store DEPENDS stoker_kernel)
