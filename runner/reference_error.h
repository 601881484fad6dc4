/* Estimates how far an ordinary f32 reference lies from fp64 on a suite's inputs, from the op's own
 * error bound. The usual test's tolerance must cover that, however accurate the kernel is. */
#ifndef TS_RUNNER_REFERENCE_ERROR_H
#define TS_RUNNER_REFERENCE_ERROR_H

#include "analysis/tolerance/expected.h"
#include "cases/config/config.h"

/* Works on the suite's first cases, for about `seconds` by an estimate from their sizes, so that
 * the same command always gives the same answer. It gives no cases for a custom op, whose bound
 * would start the user's code, or where the inputs cannot be made again. */
ts_reference_errors ts_estimate_reference_errors(const ts_config *config, const ts_suite_info *info,
                                                 int suite, double seconds, ts_arena *arena);

#endif
