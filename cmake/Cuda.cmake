# Enables CUDA if a working nvcc is present, and says so in TOLSWEEP_HAS_CUDA. It is never required.
option(TOLSWEEP_CUDA "Build the CUDA module if nvcc is found" ON)
option(TOLSWEEP_REFUSE_SPILLS "Fail the build if a CUDA kernel uses local memory" OFF)
set(TOLSWEEP_HAS_CUDA FALSE)
if(NOT TOLSWEEP_CUDA)
  return()
endif()

find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc: building without the CUDA module")
  return()
endif()

# An nvcc that refuses the host's compiler, or predates __grid_constant__, must not stop the build.
if(NOT TOLSWEEP_NVCC_WORKS)
  set(trial "${PROJECT_BINARY_DIR}/CMakeFiles/nvcc_trial")
  file(WRITE "${trial}.cu" "__global__ void kernel(const __grid_constant__ int) {}\n")
  if(CMAKE_CUDA_HOST_COMPILER)
    set(host_compiler -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" ${host_compiler} -arch=sm_80 -ptx "${trial}.cu"
                          -o "${trial}.ptx" RESULT_VARIABLE failed ERROR_VARIABLE why OUTPUT_QUIET)
  if(failed)
    message(WARNING "${CMAKE_CUDA_COMPILER} does not work: building without the CUDA module\n${why}")
    return()
  endif()
  set(TOLSWEEP_NVCC_WORKS TRUE CACHE INTERNAL "")
endif()

# The cards of this machine, or else one architecture with its PTX, which newer cards can run.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listed ERROR_QUIET)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  string(REGEX MATCHALL "([89]|1[0-9])\\.[0-9]" found "${listed}")
  string(REPLACE "." "" found "${found}")
  set(cards "")
  foreach(card IN LISTS found)
    if(known MATCHES "sm_${card}\n")
      list(APPEND cards ${card})
    else()
      list(APPEND cards 80)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES cards)
  if(NOT cards)
    set(cards 80)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${cards}" CACHE STRING "CUDA architectures" FORCE)
endif()
enable_language(CUDA)
set(TOLSWEEP_HAS_CUDA TRUE)

# A fused multiply-add that the source does not ask for would part the device from the host.
set(TOLSWEEP_NVCC_FLAGS -fmad=false "-I${PROJECT_SOURCE_DIR}" "-I${PROJECT_SOURCE_DIR}/core/include")

# An object library of some sources of the CUDA module.
function(tolsweep_cuda_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}"
                                             "${PROJECT_SOURCE_DIR}/core/include")
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

  # Without these two features of C++, the module needs no libstdc++.
  set(nvcc_flags ${TOLSWEEP_NVCC_FLAGS} -Xcompiler=-fno-exceptions,-fno-threadsafe-statics)
  if(TOLSWEEP_WERROR)
    list(APPEND nvcc_flags --Werror=all-warnings)
  endif()
  if(TOLSWEEP_REFUSE_SPILLS)
    list(APPEND nvcc_flags -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
  endif()
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
endfunction()
