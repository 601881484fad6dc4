/* The fused kernels for CUDA, computing in double. */
#define TS_WIDE 1
#include "kernels/cuda/entry.cuh"

#define DEFINE_KERNEL(name, type) TS_DEFINE_ENTRY(ts_##name##_f64, name##_block, type)
TS_FUSED_KERNELS(DEFINE_KERNEL)
