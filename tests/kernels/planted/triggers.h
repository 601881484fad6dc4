/* For each planted defect and each op that has it, a case that sets it off. The test of the defects
 * and the benchmark of catch rates both use them. */
#ifndef TS_TESTS_KERNELS_PLANTED_TRIGGERS_H
#define TS_TESTS_KERNELS_PLANTED_TRIGGERS_H

#include "runner/runner.h"

enum {
    FLOAT_DTYPES = TS_E5M2 + 1
};

/* The case's text, or NULL where the table has no trigger. `kernel` is "planted:NAME". */
const char *trigger_text(const char *kernel, const ts_op *op, ts_dtype dtype, uint64_t seed,
                         ts_arena *arena);

/* Makes a case from its text and runs a kernel set on it, twice, as `replay` does. */
bool run_text(ts_pool *pool, const ts_kernel_set *kernel_set, const char *text, ts_arena *arena,
              ts_trial *trial, ts_error *error);

bool is_planted(const char *kernel);

/* Whether two calls gave different values. */
bool outcomes_differ(const ts_trial *trial, const ts_outcome *a, const ts_outcome *b);

#endif
