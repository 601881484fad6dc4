/* The fused kernels for CUDA, computing in float. */
#define TS_WIDE 0
#include "kernels/cuda/module/entry.cuh"

#define DEFINE_KERNEL(name, type) TS_DEFINE_ENTRY(ts_##name##_f32, name##_block, type)
TS_FUSED_KERNELS(DEFINE_KERNEL)

#define NAME_KERNEL(name, type) (const void *)ts_##name##_f32,
const void *const ts_cuda_entries_f32[TS_FUSED_KERNEL_COUNT] = {TS_FUSED_KERNELS(NAME_KERNEL)};
