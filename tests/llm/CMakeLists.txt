add_library(chat_server STATIC server/chat_server.cpp)
target_link_libraries(chat_server PUBLIC stoker_base)

stoker_test(llm stoker_llm chat_server)
