stoker_library(verify HOT FOLDERS reference DEPENDS stoker_device stoker_spec)
stoker_embed(stoker_verify rule_files ${PROJECT_SOURCE_DIR}/src graph/op.h verify/rules/*.h verify/rules/*.cuh)
target_compile_options(stoker_verify PRIVATE -fno-math-errno)
