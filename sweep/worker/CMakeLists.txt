# The worker links no BLAS, HDF5 or MPI.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(ts_worker STATIC ${sources})
target_link_libraries(ts_worker PUBLIC ts_kernels)

add_executable(tolsweep-worker main.c)
target_link_libraries(tolsweep-worker PRIVATE ts_worker)
set_target_properties(tolsweep-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

install(TARGETS tolsweep-worker DESTINATION ${TOLSWEEP_PRIVATE_DIR})
