stoker_library(lower DEPENDS stoker_kernel stoker_device)
