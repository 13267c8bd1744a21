stoker_library(cuda DEPENDS stoker_device stoker_cuda_headers)
stoker_embed(stoker_cuda cuda_device_files ${CMAKE_CURRENT_SOURCE_DIR} *.ptx)
