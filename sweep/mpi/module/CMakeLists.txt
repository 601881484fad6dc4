# The module that the command loads under a launcher. A build without it runs on one machine.
if(NOT MPI_C_FOUND)
  message(STATUS "No MPI: building without the MPI module, so mpirun and srun will be refused")
  return()
endif()

# It is loaded globally, so its copy of core/ is hidden.
add_library(tolsweep-mpi MODULE module.c)
target_link_libraries(tolsweep-mpi PRIVATE ts_core MPI::MPI_C)
target_link_options(tolsweep-mpi PRIVATE "LINKER:--as-needed,--exclude-libs,ALL")
set_target_properties(tolsweep-mpi PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

install(TARGETS tolsweep-mpi DESTINATION ${TOLSWEEP_PRIVATE_DIR})
