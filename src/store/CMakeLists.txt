find_package(SQLite3 3.35 REQUIRED)
stoker_library(store DEPENDS stoker_kernel SQLite::SQLite3)
stoker_embed(stoker_store store_files ${CMAKE_CURRENT_SOURCE_DIR} *.sql)
