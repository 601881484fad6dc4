tolsweep_library(ts_sweep .)
target_link_libraries(ts_sweep PUBLIC ts_analysis PRIVATE Threads::Threads)
