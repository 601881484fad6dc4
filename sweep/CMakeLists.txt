add_subdirectory(worker)

tolsweep_library(ts_sweep . archive case case_file config custom driver pool review selftest)
target_link_libraries(ts_sweep PUBLIC ts_analysis PRIVATE MPI::MPI_C Threads::Threads)
add_dependencies(ts_sweep tolsweep-worker)
