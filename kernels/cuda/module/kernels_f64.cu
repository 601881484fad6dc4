/* The fused kernels for CUDA, computing in double. */
#define TS_WIDE 1
#include "kernels/cuda/module/entry.cuh"

#define DEFINE_KERNEL(name, type) TS_DEFINE_ENTRY(ts_##name##_f64, name##_block, type)
TS_FUSED_KERNELS(DEFINE_KERNEL)

#define NAME_KERNEL(name, type) (const void *)ts_##name##_f64,
const void *const ts_cuda_entries_f64[TS_FUSED_KERNEL_COUNT] = {TS_FUSED_KERNELS(NAME_KERNEL)};
