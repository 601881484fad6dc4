/* The sum of each row. Its error bound is (P1) of docs/bounds.md. */
#include "kernels/ops/describe.h"
#include "kernels/ops/error_bound.h"
#include "kernels/ops/math/vector.h"

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    const ts_tensor *x = &problem->inputs[TS_ROW_X];
    int64_t cols = problem->dims[TS_DIM_COLS];
    double *run = TS_TAKE(arena, double, ts_min(cols, TS_RUN));
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        ts_total total = {0};
        for (int64_t first = 0; first < cols; first += TS_RUN) {
            int64_t count = ts_min(TS_RUN, cols - first);
            ts_load_f64(x->dtype, x->data, row * cols + first, count, run);
            ts_total_add(&total, ts_run_sum(run, count));
        }
        reference->values[TS_ROW_Y][row] = ts_total_value(total);
    }
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    const ts_tensor *x = &problem->inputs[TS_ROW_X];
    int64_t cols = problem->dims[TS_DIM_COLS];
    ts_summing summing = ts_summing_plain(&request->rounding, cols);
    double *run = TS_TAKE(arena, double, ts_min(cols, TS_RUN));
    for (int64_t i = 0; i < request->wanted[TS_ROW_Y].count; i++) {
        int64_t row = request->wanted[TS_ROW_Y].indices[i];
        double magnitude = 0;
        double squares = 0;
        for (int64_t first = 0; first < cols; first += TS_RUN) {
            int64_t count = ts_min(TS_RUN, cols - first);
            ts_load_f64(x->dtype, x->data, row * cols + first, count, run);
            magnitude += ts_run_sum_abs(run, count);
            squares += ts_run_dot(run, run, count);
        }
        ts_bound_give(request, TS_ROW_Y, row,
                      ts_bound_of_sum(&request->rounding, summing, reference->values[TS_ROW_Y][row],
                                      magnitude, squares));
    }
}

const ts_op ts_sum = {
    .name = "sum",
    .summary = "the sum of each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_DATA}},
    .outputs = {{"y", TS_EACH_ROW}},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .reference = solve,
    .bound = bound,
};
