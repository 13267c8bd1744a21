include(${PROJECT_SOURCE_DIR}/cmake/Llvm.cmake)
stoker_library(emulator HOT FOLDERS code estimate isa jit machine order ptx DEPENDS stoker_device stoker_llvm)
# A GPU rounds a product and a sum apart unless the instruction says otherwise.
target_compile_options(stoker_emulator PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
