/* The class numbers and the options that cross_entropy and its backward op share. */
#ifndef TS_KERNELS_OPS_SOFTMAX_TARGETS_H
#define TS_KERNELS_OPS_SOFTMAX_TARGETS_H

#include "kernels/ops/describe.h"

/* clang-format off */
#define TS_LOSS_OPTIONS {{"reduction", TS_CHOICE, TS_REDUCTION_MEAN, 0, 2, {"mean", "sum", "none"}}, \
                         {"label_smoothing", TS_REAL, 0, 0, 1, {0}, 3, {0.1, 0.5, 1}}, \
                         {"ignore_index", TS_INTEGER, -100, -0x1p53, 0x1p53, {0}, 3, {-1, 0, 1}}}
/* clang-format on */

int64_t ts_target_of(const ts_problem *problem, int64_t row);
bool ts_is_ignored(const ts_problem *problem, int64_t row);

/* N: under `mean`, the number of rows that are not ignored, and otherwise 1. */
double ts_loss_divisor(const ts_problem *problem);

/* The ops' `check` and `derive`. */
bool ts_targets_check(const ts_problem *problem, ts_error *error);
void ts_targets_derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena);

#endif
