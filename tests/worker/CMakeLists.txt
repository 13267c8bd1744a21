add_executable(scripted_worker scripted/main.cpp)
target_link_libraries(scripted_worker PRIVATE stoker_worker)

stoker_test(worker stoker_worker)
add_dependencies(test_worker scripted_worker)
