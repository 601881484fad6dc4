# The fused kernels for CUDA. The toolkit is used if it is present, and never required.
option(TOLSWEEP_CUDA "Build the CUDA kernels if nvcc is found" ON)
if(NOT TOLSWEEP_CUDA)
  return()
endif()

find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDACXX ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
             PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc: building without the CUDA kernels")
  return()
endif()

# The cards of this machine, or else one architecture with its PTX, which newer cards can run.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listed ERROR_QUIET)
  string(REGEX MATCHALL "([89]|1[0-9])\\.[0-9]" cards "${listed}")
  string(REPLACE "." "" cards "${cards}")
  list(REMOVE_DUPLICATES cards)
  if(NOT cards)
    set(cards 80)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${cards}" CACHE STRING "CUDA architectures" FORCE)
endif()
enable_language(CUDA)

add_library(ts_cuda_kernels OBJECT kernels_f32.cu kernels_f64.cu)
target_include_directories(ts_cuda_kernels PRIVATE "${PROJECT_SOURCE_DIR}"
                                                   "${PROJECT_SOURCE_DIR}/core/include")
# A fused multiply-add that the source does not ask for would part the device from the host.
target_compile_options(ts_cuda_kernels PRIVATE -fmad=false
                       $<$<BOOL:${TOLSWEEP_WERROR}>:--Werror=all-warnings>)
