tolsweep_library(ts_cases . file make config)
target_link_libraries(ts_cases PUBLIC ts_analysis)
