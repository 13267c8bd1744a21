stoker_library(llm DEPENDS stoker_kernel)
