# The module that a worker loads for --device cuda. The tests link the same objects with a stand-in
# for CUDA's runtime.
add_library(ts_cuda_objects OBJECT module.c card.c guarded.c kernels_f32.cu kernels_f64.cu
                                   mark.cu)
target_include_directories(ts_cuda_objects PRIVATE "${PROJECT_SOURCE_DIR}"
                                                   "${PROJECT_SOURCE_DIR}/core/include")
target_include_directories(ts_cuda_objects SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

# Without these two features of C++, the module needs no libstdc++.
set(nvcc_flags ${TOLSWEEP_NVCC_FLAGS} -Xcompiler=-fno-exceptions,-fno-threadsafe-statics)
if(TOLSWEEP_WERROR)
  list(APPEND nvcc_flags --Werror=all-warnings)
endif()
if(TOLSWEEP_REFUSE_SPILLS)
  list(APPEND nvcc_flags -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()
target_compile_options(ts_cuda_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

# The runtime is static, so the module loads where there is no toolkit or driver. It is also hidden,
# so that it and the runtime of a user's kernel never take each other's calls.
add_library(tolsweep-cuda MODULE)
target_link_libraries(tolsweep-cuda PRIVATE ts_cuda_objects)
target_link_options(tolsweep-cuda PRIVATE "LINKER:--as-needed"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(tolsweep-cuda PROPERTIES LINKER_LANGUAGE CUDA CUDA_RUNTIME_LIBRARY Static
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

install(TARGETS tolsweep-cuda DESTINATION ${TOLSWEEP_PRIVATE_DIR})
