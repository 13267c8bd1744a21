stoker_library(emulator HOT DEPENDS stoker_device)
