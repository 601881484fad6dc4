tolsweep_library(ts_sweep mpi . pytest)
target_link_libraries(ts_sweep PUBLIC ts_runner PRIVATE MPI::MPI_C Threads::Threads)
