tolsweep_library(ts_ops .)
target_link_libraries(ts_ops PUBLIC ts_core)
