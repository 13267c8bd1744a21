stoker_library(emulator HOT FOLDERS code estimate isa machine order ptx DEPENDS stoker_device)
# A GPU rounds a product and a sum apart unless the instruction says otherwise.
target_compile_options(stoker_emulator PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
