cmake_minimum_required(VERSION 3.22)
project(tolsweep VERSION 0.2.0 LANGUAGES C)

option(TOLSWEEP_TESTS "Build the tests" OFF)
option(TOLSWEEP_WERROR "Treat warnings as errors" OFF)
option(TOLSWEEP_SANITIZE "Build with ASan and UBSan" OFF)
option(TOLSWEEP_REQUIRE_MPI "Fail if MPI is missing, instead of building without its module" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Flags)
include(Dependencies)
include(Cuda)

# The build tree has the installed tree's layout, so the command finds its parts in the same way.
set(TOLSWEEP_PRIVATE_DIR lib/tolsweep)
set(TOLSWEEP_PRIVATE_BUILD_DIR "${PROJECT_BINARY_DIR}/${TOLSWEEP_PRIVATE_DIR}")

# Each folder uses only those before it.
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(analysis)
add_subdirectory(cases)
add_subdirectory(runner)
add_subdirectory(sweep)
add_subdirectory(fuzz)
add_subdirectory(cli)
add_subdirectory(python)
include(Package)
include(Install)

if(TOLSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# A build of its own, since the bundle has five CUDA architectures and static libraries.
add_custom_target(bundle USES_TERMINAL
                  COMMAND "${PROJECT_SOURCE_DIR}/scripts/bundle/make.sh" "${PROJECT_BINARY_DIR}")
