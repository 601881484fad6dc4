tolsweep_library(ts_analysis . store)
target_link_libraries(ts_analysis PUBLIC ts_ops PRIVATE Deps::hdf5)
