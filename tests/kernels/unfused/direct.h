/* Calls a built-in kernel in the test's own process. */
#ifndef TS_TESTS_KERNELS_UNFUSED_DIRECT_H
#define TS_TESTS_KERNELS_UNFUSED_DIRECT_H

#include "core/tensor.h"
#include "kernels/provider.h"

/* A dense tensor of these values, rounded to the dtype; of NaN where `values` is NULL. */
ts_tensor tensor_of(ts_arena *arena, ts_dtype dtype, int rank, const int64_t *shape,
                    const double *values);

ts_kernel open_kernel(ts_arena *arena, const char *name, const char *op);

/* Supplies the call's scratch, full of NaN, and fails the test unless the kernel is done. */
void call_kernel(const ts_kernel *kernel, ts_call *call);

#endif
