add_subdirectory(worker)

tolsweep_library(ts_sweep . archive custom driver selftest)
target_link_libraries(ts_sweep PUBLIC ts_analysis PRIVATE MPI::MPI_C Threads::Threads Deps::zlib)
add_dependencies(ts_sweep tolsweep-worker)
