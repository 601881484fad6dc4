# Finds the libraries, and names the Debian or Ubuntu package of each one that is missing.
set(missing "")

macro(tolsweep_need found package)
  if(NOT ${found})
    list(APPEND missing ${package})
  endif()
endmacro()

# Defines the target Deps::NAME from a header and, unless it is header-only, a library.
macro(tolsweep_find name package header)
  find_path(${name}_INCLUDE_DIR ${header})
  add_library(Deps::${name} INTERFACE IMPORTED GLOBAL)
  set(${name}_FOUND ${${name}_INCLUDE_DIR})
  if(${ARGC} GREATER 3)
    find_library(${name}_LIBRARY NAMES ${ARGN})
    if(NOT ${name}_LIBRARY)
      set(${name}_FOUND FALSE)
    endif()
    target_link_libraries(Deps::${name} INTERFACE ${${name}_LIBRARY})
  endif()
  target_include_directories(Deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
  tolsweep_need(${name}_FOUND ${package})
endmacro()

find_package(Threads REQUIRED)
find_package(MPI QUIET COMPONENTS C)
tolsweep_need(MPI_C_FOUND "libopenmpi-dev openmpi-bin")
find_package(HDF5 QUIET COMPONENTS C)
tolsweep_need(HDF5_FOUND libhdf5-dev)

tolsweep_find(yaml libyaml-dev yaml.h yaml)
tolsweep_find(jansson libjansson-dev jansson.h jansson)
tolsweep_find(random123 librandom123-dev Random123/philox.h)
tolsweep_find(xxhash libxxhash-dev xxhash.h)
if(TOLSWEEP_TESTS)
  tolsweep_find(cmocka libcmocka-dev cmocka.h cmocka)
  tolsweep_find(mpfr libmpfr-dev mpfr.h mpfr)
endif()

if(missing)
  list(JOIN missing " " packages)
  message(FATAL_ERROR "Some libraries are missing. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${packages}\n")
endif()

add_library(Deps::hdf5 INTERFACE IMPORTED GLOBAL)
target_include_directories(Deps::hdf5 INTERFACE ${HDF5_C_INCLUDE_DIRS} ${HDF5_INCLUDE_DIRS})
target_link_libraries(Deps::hdf5 INTERFACE ${HDF5_C_LIBRARIES})
