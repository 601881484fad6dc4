/* The module's kernels, as the handles that cudaLaunchKernel takes. Valid C and CUDA. */
#ifndef TS_KERNELS_CUDA_MODULE_ENTRIES_H
#define TS_KERNELS_CUDA_MODULE_ENTRIES_H

#include "kernels/fused/primitives/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const void *const ts_cuda_entries_f32[TS_FUSED_KERNEL_COUNT];
extern const void *const ts_cuda_entries_f64[TS_FUSED_KERNEL_COUNT];

/* (int *place, int value), for one thread: a store that the host sees at once. */
extern const void *const ts_cuda_mark_entry;

#ifdef __cplusplus
}
#endif

#endif
