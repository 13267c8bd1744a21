stoker_library(device DEPENDS stoker_compile)
add_subdirectory(cuda)
add_subdirectory(emulator)
