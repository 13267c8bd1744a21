stoker_library(report FOLDERS page DEPENDS stoker_search)
stoker_embed(stoker_report page_files ${CMAKE_CURRENT_SOURCE_DIR}/page *.html *.css *.json)
