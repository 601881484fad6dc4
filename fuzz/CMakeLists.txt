tolsweep_library(ts_fuzz .)
target_link_libraries(ts_fuzz PUBLIC ts_sweep)
