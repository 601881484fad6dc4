# The module that a worker loads for --device cuda. The tests link the same objects with a stand-in
# for CUDA's runtime.
tolsweep_cuda_objects(ts_cuda_objects module.c card.c guarded.c kernels_f32.cu kernels_f64.cu mark.cu)

# The runtime is static, so the module loads where there is no toolkit or driver. It is also hidden,
# so that it and the runtime of a user's kernel never take each other's calls.
add_library(tolsweep-cuda MODULE)
target_link_libraries(tolsweep-cuda PRIVATE ts_cuda_objects)
target_link_options(tolsweep-cuda PRIVATE "LINKER:--as-needed"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(tolsweep-cuda PROPERTIES LINKER_LANGUAGE CUDA CUDA_RUNTIME_LIBRARY Static
                      LIBRARY_OUTPUT_DIRECTORY "${TOLSWEEP_PRIVATE_BUILD_DIR}")

install(TARGETS tolsweep-cuda DESTINATION ${TOLSWEEP_PRIVATE_DIR})
