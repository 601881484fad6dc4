/* The fused kernels for CUDA, computing in float. */
#define TS_WIDE 0
#include "kernels/cuda/entry.cuh"

#define DEFINE_KERNEL(name, type) TS_DEFINE_ENTRY(ts_##name##_f32, name##_block, type)
TS_FUSED_KERNELS(DEFINE_KERNEL)
