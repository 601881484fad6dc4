#include "kernels/ops/softmax/targets.h"

#include "core/random.h"

#include <inttypes.h>

int64_t ts_target_of(const ts_problem *problem, int64_t row) {
    int64_t target;
    memcpy(&target, (const char *)problem->inputs[TS_XENT_TARGET].data + 8 * row, sizeof target);
    return target;
}

bool ts_is_ignored(const ts_problem *problem, int64_t row) {
    return ts_target_of(problem, row) == (int64_t)problem->options[TS_XENT_IGNORE_INDEX];
}

double ts_loss_divisor(const ts_problem *problem) {
    double counted = 0;
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        counted += !ts_is_ignored(problem, row);
    }
    return problem->options[TS_XENT_REDUCTION] == TS_REDUCTION_MEAN ? counted : 1;
}

bool ts_targets_check(const ts_problem *problem, ts_error *error) {
    ts_dtype dtype = problem->inputs[TS_XENT_TARGET].dtype;
    if (dtype != TS_I64) {
        return ts_fail(error, TS_BAD_INPUT, "target is %s; expected class numbers in i64",
                       ts_formats[dtype].name);
    }
    int64_t cols = problem->dims[TS_DIM_COLS];
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        int64_t target = ts_target_of(problem, row);
        if (!ts_is_ignored(problem, row) && (target < 0 || target >= cols)) {
            return ts_fail(error, TS_BAD_INPUT,
                           "target[%" PRId64 "] is %" PRId64 ", but x has %" PRId64
                           " classes; expected one of them, or ignore_index (%.0f)",
                           row, target, cols, problem->options[TS_XENT_IGNORE_INDEX]);
        }
    }
    return true;
}

/* Half of all cases ignore about a quarter of their rows. */
void ts_targets_derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    (void)arena;
    if (!(which >> TS_XENT_TARGET & 1)) {
        return;
    }
    const ts_tensor *targets = &problem->inputs[TS_XENT_TARGET];
    int64_t cols = problem->dims[TS_DIM_COLS];
    ts_random random = ts_random_start(seed, TS_DERIVE_STREAM);
    double ignored_share = ts_random_chance(&random, 0.5) ? 0.25 : 0;
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        bool ignored = cols == 0 || ts_random_chance(&random, ignored_share);
        ts_store(targets->dtype, targets->data, row,
                 ignored ? problem->options[TS_XENT_IGNORE_INDEX]
                         : (double)ts_random_between(&random, 0, cols - 1));
    }
}
