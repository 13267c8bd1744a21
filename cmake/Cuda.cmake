# Finds CUDA's headers and NVRTC, in a toolkit or in NVIDIA's wheels (-DSTOKER_CUDA_ROOT=DIR).
# Nothing links to CUDA: NVRTC and the driver are loaded at run time.
find_path(STOKER_CUDA_ROOT include/nvrtc.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda /usr
  DOC "The folder that holds include/nvrtc.h")
if(NOT STOKER_CUDA_ROOT)
  message(FATAL_ERROR "CUDA's headers were not found. Run scripts/setup, or pass -DSTOKER_CUDA_ROOT=DIR.")
endif()

add_library(stoker_cuda_headers INTERFACE)
target_include_directories(stoker_cuda_headers SYSTEM INTERFACE ${STOKER_CUDA_ROOT}/include)
target_link_libraries(stoker_cuda_headers INTERFACE ${CMAKE_DL_LIBS})
