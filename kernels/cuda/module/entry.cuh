/* Wraps a block function as a kernel. Each has one parameter, its struct, and only static shared
 * memory. The grid and the block have one dimension. */
#ifndef TS_KERNELS_CUDA_MODULE_ENTRY_CUH
#define TS_KERNELS_CUDA_MODULE_ENTRY_CUH

#include "kernels/cuda/module/entries.h"
#include "kernels/fused/blocks/all.h"

#define TS_DEFINE_ENTRY(entry, block_function, type)                      \
    extern "C" __global__ void __launch_bounds__(TS_MAX_THREADS, 1)       \
        entry(const __grid_constant__ type parameters) {                  \
        ts_thread_block block = {blockIdx.x, gridDim.x, (int)blockDim.x}; \
        block_function(block, &parameters);                               \
    }

#endif
