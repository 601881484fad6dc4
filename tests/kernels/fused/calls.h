/* Calls a built-in kernel in this process, as a worker would. */
#ifndef TS_TESTS_KERNELS_FUSED_CALLS_H
#define TS_TESTS_KERNELS_FUSED_CALLS_H

#include "core/op_operands.h"
#include "core/tensor.h"
#include "kernels/provider.h"
#include "tests/support/check.h"

/* All of a test's memory. */
extern ts_arena test_arena;

/* A cmocka teardown. */
int free_test_arena(void **state);

typedef struct operands {
    ts_tensor inputs[TS_MAX_INPUTS];
    ts_tensor outputs[TS_MAX_OUTPUTS];
    double options[TS_MAX_OPTIONS];
} operands;

/* Dense, and full of NaN. */
ts_tensor new_tensor(ts_dtype dtype, int rank, const int64_t *shape);
#define TENSOR(dtype, ...) \
    new_tensor(dtype, TS_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

/* The tensor, with these values in row-major order. */
ts_tensor holding(ts_tensor tensor, const double *values);
#define HOLDING(tensor, ...) holding(tensor, (double[]){__VA_ARGS__})

/* Scratch memory is full of NaN, so that reading it before writing shows. */
ts_status call_kernel(const char *name, const char *op, operands *given);

ts_status call_opened(const ts_kernel *kernel, const char *op, operands *given);

/* A path under TOLSWEEP_TEST_DATA. Without that, it ends the program as a skip. */
const char *test_data_path(const char *name);

#endif
