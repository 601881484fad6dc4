# The worker links no HDF5 or MPI.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|python)\\.c$")
add_library(ts_worker STATIC ${sources})
target_link_libraries(ts_worker PUBLIC ts_kernels)

add_executable(tolsweep-worker main.c)
target_link_libraries(tolsweep-worker PRIVATE ts_worker)
set_target_properties(tolsweep-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

# The same loop, for the Python worker to load.
add_library(tolsweep-python-worker MODULE python.c)
target_link_libraries(tolsweep-python-worker PRIVATE ts_worker)
target_link_options(tolsweep-python-worker PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/python.map")
set_target_properties(tolsweep-python-worker PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")
add_dependencies(tolsweep-worker tolsweep-python-worker)

install(TARGETS tolsweep-worker tolsweep-python-worker DESTINATION ${TOLSWEEP_PRIVATE_DIR})
