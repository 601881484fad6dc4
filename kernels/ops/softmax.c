/* softmax and log_softmax of each row. logits.h has the formulas. */
#include "kernels/ops/describe.h"
#include "kernels/ops/logits.h"
#include "kernels/ops/runs.h"

static void solve_softmax(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    (void)arena;
    int64_t cols = problem->dims[TS_DIM_COLS];
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        double *y = reference->values[TS_ROW_Y] + row * cols;
        ts_logits_load(&problem->inputs[TS_ROW_X], row, cols, y);
        ts_logits_softmax(y, cols, y);
    }
}

static void solve_log_softmax(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    double *work = TS_TAKE(arena, double, cols);
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        double *y = reference->values[TS_ROW_Y] + row * cols;
        ts_logits_load(&problem->inputs[TS_ROW_X], row, cols, y);
        ts_run_affine(y, ts_logits_log_sum(y, cols, work), 1, cols, y);
    }
}

const ts_op ts_softmax = {
    .name = "softmax",
    .summary = "the softmax of each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_LOGITS}},
    .outputs = {{"y", TS_EACH_ELEMENT, TS_RESULT}},
    .folds_rows = true,
    .reference = solve_softmax,
};

const ts_op ts_log_softmax = {
    .name = "log_softmax",
    .summary = "the logarithm of the softmax of each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_LOGITS}},
    .outputs = {{"y", TS_EACH_ELEMENT, TS_RESULT}},
    .folds_rows = true,
    .reference = solve_log_softmax,
};
