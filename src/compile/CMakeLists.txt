stoker_library(compile DEPENDS stoker_kernel stoker_cuda_headers)
stoker_embed(stoker_compile compile_texts ${CMAKE_CURRENT_SOURCE_DIR} prelude.cuh)
