# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_TOLSWEEP_IS_INSTALLED && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(my_kernels LANGUAGES C)

find_package(tolsweep REQUIRED)

add_library(softmax MODULE softmax.c)
target_link_libraries(softmax PRIVATE tolsweep::kernel m)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80)
  endif()
  enable_language(CUDA)
  add_library(rms_norm MODULE rms_norm.cu)
  target_link_libraries(rms_norm PRIVATE tolsweep::kernel)
endif()
