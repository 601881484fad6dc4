# The judge links ts_ops and the worker links ts_kernels. Neither links the other.
add_subdirectory(ops)

tolsweep_library(ts_kernels . tensor_core fused/primitives fused cuda unfused planted onednn providers)
target_link_libraries(ts_kernels PUBLIC ts_core)

add_subdirectory(worker)
add_subdirectory(onednn/module)
if(TOLSWEEP_HAS_CUDA)
  add_subdirectory(cuda/module)
endif()
