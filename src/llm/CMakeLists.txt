find_package(CURL REQUIRED)
stoker_library(llm DEPENDS stoker_kernel CURL::libcurl)
stoker_embed(stoker_llm prompt_files ${PROJECT_SOURCE_DIR}/prompts *.md)
