stoker_test(search stoker_report chat_server)

add_executable(replay_search replay/main.cpp)
target_link_libraries(replay_search PRIVATE stoker_search)
