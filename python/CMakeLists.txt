# The package lies in lib/tolsweep/python, where the command looks for its Python worker.
file(MAKE_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}/python")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tolsweep"
     "${TOLSWEEP_PRIVATE_BUILD_DIR}/python/tolsweep" SYMBOLIC)

install(DIRECTORY tolsweep DESTINATION ${TOLSWEEP_PRIVATE_DIR}/python PATTERN __pycache__ EXCLUDE)

# With this beside the package, pytest finds the plugin on PYTHONPATH as it does after a pip install.
set(metadata "${TOLSWEEP_PRIVATE_BUILD_DIR}/python/tolsweep.dist-info")
file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: tolsweep\nVersion: ${PROJECT_VERSION}\n")
file(WRITE "${metadata}/entry_points.txt"
     "[pytest11]\ntolsweep.pytest_plugin = tolsweep.pytest_plugin\n")
if(NOT SKBUILD)
  install(DIRECTORY "${metadata}" DESTINATION ${TOLSWEEP_PRIVATE_DIR}/python)
endif()

# What the package calls to judge tensors in memory. It shares a process with the user's libraries,
# so it exports only its own functions, and links neither HDF5 nor MPI.
add_library(tolsweep-python MODULE library.c check.c)
target_link_libraries(tolsweep-python PRIVATE ts_runner)
target_link_options(tolsweep-python PRIVATE "LINKER:--as-needed"
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/kernels/worker/python.map")
set_target_properties(tolsweep-python PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

# The same for the worker of `tolsweep pytest`.
add_library(tolsweep-pytest MODULE pytest_library.c)
target_link_libraries(tolsweep-pytest PRIVATE ts_analysis ts_worker)
target_link_options(tolsweep-pytest PRIVATE "LINKER:--as-needed"
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/kernels/worker/python.map")
set_target_properties(tolsweep-pytest PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

install(TARGETS tolsweep-python tolsweep-pytest DESTINATION ${TOLSWEEP_PRIVATE_DIR})
