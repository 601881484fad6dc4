tolsweep_library(ts_analysis . diff report stats store tolerance)
target_link_libraries(ts_analysis PUBLIC ts_ops PRIVATE Deps::hdf5)
