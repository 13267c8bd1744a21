stoker_library(cuda DEPENDS stoker_device)
