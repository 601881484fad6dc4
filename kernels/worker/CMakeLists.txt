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
add_library(tolsweep-python-worker MODULE python.c allocators/libraries.c)
target_link_libraries(tolsweep-python-worker PRIVATE ts_worker)
target_link_options(tolsweep-python-worker PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/python.map")
set_target_properties(tolsweep-python-worker PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

add_library(tolsweep-torch-hook MODULE allocators/torch_hook.c)
target_include_directories(tolsweep-torch-hook PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tolsweep-torch-hook PRIVATE ${CMAKE_DL_LIBS})
# PyTorch's exception for a failed allocation passes through it. A global library must not bring
# the sanitizers' malloc into an interpreter that has begun with another.
target_compile_options(tolsweep-torch-hook PRIVATE -fexceptions -fno-sanitize=all)
target_link_options(tolsweep-torch-hook PRIVATE -fno-sanitize=all)
set_target_properties(tolsweep-torch-hook PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")
add_dependencies(tolsweep-worker tolsweep-python-worker tolsweep-torch-hook)

install(TARGETS tolsweep-worker tolsweep-python-worker tolsweep-torch-hook
        DESTINATION ${TOLSWEEP_PRIVATE_DIR})
