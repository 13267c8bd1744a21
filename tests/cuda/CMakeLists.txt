# Named like NVIDIA's driver. The test links to it, so that is what loading the driver by name finds.
add_library(fake_driver SHARED fake/driver.cpp fake/for_python.cpp)
target_link_libraries(fake_driver PUBLIC stoker_options stoker_cuda_headers)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(fake_host_library MODULE fake/host_library.cpp)
target_link_libraries(fake_host_library PRIVATE fake_driver)

add_library(fake_nvml SHARED fake/nvml.cpp)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

stoker_test(cuda stoker_cuda fake_driver)
add_dependencies(test_cuda fake_host_library fake_nvml)
target_compile_definitions(test_cuda PRIVATE
  FAKE_HOST_LIBRARY="$<TARGET_FILE:fake_host_library>" FAKE_NVML="$<TARGET_FILE:fake_nvml>")
# A ruined context is abandoned with all that it holds. The tests count the handles that others leave open.
set_tests_properties(cuda PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
