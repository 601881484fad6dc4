/* The mean of each row, and var = sum of (x - mean)^2 / max(0, cols - correction). */
#include "kernels/ops/describe.h"
#include "kernels/ops/norm/bound.h"

static ts_norm layout(const ts_problem *problem) {
    ts_norm norm = ts_norm_of_rows(problem);
    norm.x = &problem->inputs[TS_ROW_X];
    return norm;
}

/* What turns the biased variance into var. */
static double correction_factor(const ts_problem *problem) {
    double n = (double)problem->dims[TS_DIM_COLS];
    return n / fmax(0, n - problem->options[TS_VAR_MEAN_CORRECTION]);
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    ts_norm norm = layout(problem);
    const ts_moments *moments = ts_norm_moments(&norm, arena);
    for (int64_t row = 0; row < norm.groups; row++) {
        reference->values[TS_VAR_MEAN_VAR][row] = moments[row].var * correction_factor(problem);
        reference->values[TS_VAR_MEAN_MEAN][row] = moments[row].mean;
    }
    reference->kept = moments;
}

/* (N7) var, which is v times the correction factor. */
static ts_error_bound bound_of_var(const ts_problem *problem, const ts_moment_errors *e,
                                   double var) {
    double factor = correction_factor(problem);
    return (ts_error_bound){factor * factor * e->Vv, factor * e->Wv, var,
                            e->var_edges | e->mean_edges |
                                (isfinite(factor) ? 0 : TS_EDGE_SPOILED)};
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    ts_norm norm = layout(problem);
    const ts_moments *moments = reference->kept;
    ts_moment_narrowing narrowing = ts_moment_narrowing_of(&norm, problem, &request->rounding);
    ts_chunk chunk = ts_chunk_start(&norm, arena);
    for (int output = TS_VAR_MEAN_VAR; output <= TS_VAR_MEAN_MEAN; output++) {
        for (int64_t i = 0; i < request->wanted[output].count; i++) {
            int64_t row = request->wanted[output].indices[i];
            ts_moment_errors e = ts_moment_errors_of(&norm, &request->rounding, &narrowing, &chunk,
                                                     row, &moments[row]);
            ts_bound_give(request, output, row,
                          output == TS_VAR_MEAN_MEAN
                              ? ts_bound_of_mean(&e)
                              : bound_of_var(problem, &e, reference->values[output][row]));
        }
    }
}

const ts_op ts_var_mean = {
    .name = "var_mean",
    .summary = "the variance and the mean of each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_DATA}},
    .outputs = {{"var", TS_EACH_ROW, .dtype_of = "x"}, {"mean", TS_EACH_ROW, .dtype_of = "x"}},
    .options = {{"correction", TS_INTEGER, 1, 0, 0x1p40, {0}, 2, {0, 2}}},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .reference = solve,
    .bound = bound,
};
