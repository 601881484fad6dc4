tolsweep_library(ts_ops math . softmax matmul norm attention)
target_link_libraries(ts_ops PUBLIC ts_core)
