stoker_library(verify HOT DEPENDS stoker_device)
