/* Every block function as a host function that runs a whole grid, for each SIMD path. */
#ifndef TS_KERNELS_FUSED_HOST_GRID_H
#define TS_KERNELS_FUSED_HOST_GRID_H

#include "core/simd.h"
#include "kernels/fused/blocks/all.h"

#define DEFINE_GRID(name, type)                                        \
    static inline void name##_blocks(const ts_kernel_launch *launch) { \
        ts_thread_block block = {0, launch->blocks, launch->threads};  \
        for (; block.index < block.count; block.index++) {             \
            name##_block(block, launch->parameters);                   \
        }                                                              \
    }                                                                  \
    TS_VECTORISED(name##_grid, name##_blocks, (const ts_kernel_launch *launch), (launch))
TS_FUSED_KERNELS(DEFINE_GRID)

#define NAME_GRID(name, type) name##_grid,
static void (*const grids[TS_FUSED_KERNEL_COUNT])(const ts_kernel_launch *) = {
    TS_FUSED_KERNELS(NAME_GRID)};

#endif
