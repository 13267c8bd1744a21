stoker_library(cli DEPENDS stoker_report stoker_spec)
