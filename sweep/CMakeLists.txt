add_subdirectory(worker)

tolsweep_library(ts_sweep . custom driver selftest)
target_link_libraries(ts_sweep PUBLIC ts_analysis PRIVATE MPI::MPI_C Threads::Threads)
add_dependencies(ts_sweep tolsweep-worker)
