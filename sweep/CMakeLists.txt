tolsweep_library(ts_sweep mpi . pytest)
target_link_libraries(ts_sweep PUBLIC ts_runner PRIVATE Threads::Threads)

add_subdirectory(mpi/module)
