# The module behind the kernel `onednn`. oneDNN 2.6 or later is used if present, and never required.
option(TOLSWEEP_ONEDNN "Build the oneDNN provider if oneDNN is found" ON)
set(TOLSWEEP_ONEDNN_ROOT "" CACHE PATH "A prefix that holds oneDNN, such as a conda environment")
if(NOT TOLSWEEP_ONEDNN)
  return()
endif()

find_path(onednn_include oneapi/dnnl/dnnl.h HINTS "${TOLSWEEP_ONEDNN_ROOT}/include" NO_CACHE)
find_library(onednn_library dnnl HINTS "${TOLSWEEP_ONEDNN_ROOT}/lib" NO_CACHE)
if(onednn_include)
  file(STRINGS "${onednn_include}/oneapi/dnnl/dnnl_version.h" version
       REGEX "define DNNL_VERSION_(MAJOR|MINOR)")
  string(REGEX MATCHALL "[0-9]+" version "${version}")
  list(JOIN version . version)
endif()
if(NOT onednn_include OR NOT onednn_library OR version VERSION_LESS 2.6)
  message(STATUS "No oneDNN 2.6 or later: building without the onednn kernel")
  return()
endif()
message(STATUS "Found oneDNN ${version}: ${onednn_library}")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tolsweep-onednn MODULE ${sources})
target_include_directories(tolsweep-onednn SYSTEM PRIVATE "${onednn_include}")
target_link_libraries(tolsweep-onednn PRIVATE ts_core "${onednn_library}")
set_target_properties(tolsweep-onednn PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

install(TARGETS tolsweep-onednn DESTINATION ${TOLSWEEP_PRIVATE_DIR})
