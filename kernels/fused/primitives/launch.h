/* Where a plan's kernels run: the seam between the shared plans and each side (see phases.h).
 * Valid C and CUDA. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_LAUNCH_H
#define TS_KERNELS_FUSED_PRIMITIVES_LAUNCH_H

#include "kernels/fused/primitives/parameters.h"

#define TS_KERNEL_ID(name, parameters) TS_KERNEL_##name,
typedef enum ts_fused_kernel {
    TS_FUSED_KERNELS(TS_KERNEL_ID) TS_FUSED_KERNEL_COUNT
} ts_fused_kernel;
#undef TS_KERNEL_ID

typedef struct ts_kernel_launch {
    ts_fused_kernel kernel;
    bool wide;              /* the build of it that computes in f64 */
    int64_t blocks;         /* at least 1 */
    int threads;            /* a power of two, at most TS_MAX_THREADS */
    const void *parameters; /* the kernel's struct, which lasts only until `launch` returns */
} ts_kernel_launch;

typedef struct ts_launcher {
    /* Runs the kernel, or queues it after the call's earlier ones. A failure sets the message. */
    ts_status (*launch)(ts_call *call, const ts_kernel_launch *launch);
    /* The most blocks worth starting when each needs scratch memory of its own. Such blocks take
     * one piece of work after another, and the results do not depend on how many there are. */
    int64_t resident_blocks;
} ts_launcher;

#endif
