stoker_library(learn DEPENDS stoker_search stoker_spec)
stoker_embed(stoker_learn trainer_files ${CMAKE_CURRENT_SOURCE_DIR}/python *.py)
stoker_embed(stoker_learn weights_files ${PROJECT_SOURCE_DIR}/weights *.json)

# The device waits while settings are scored.
set_source_files_properties(amount.cpp network.cpp tally.cpp PROPERTIES COMPILE_OPTIONS "-O2")
target_compile_options(stoker_learn PUBLIC -fopenmp-simd)
