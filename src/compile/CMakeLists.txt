stoker_library(compile DEPENDS stoker_kernel stoker_cuda_headers)
stoker_embed(stoker_compile compile_texts ${CMAKE_CURRENT_SOURCE_DIR} prelude.cuh)
set_source_files_properties(toolkit.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_BUILT_CUDA_ROOT="${STOKER_CUDA_ROOT}")
