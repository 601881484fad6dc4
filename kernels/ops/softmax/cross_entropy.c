/* Cross entropy of logits against class numbers. With y = log_softmax(x) and a the smoothing,
 *
 *     a row's loss = -(1 - a) y[target] - a mean(y)
 *
 * A row whose target is ignore_index has a loss of 0, and does not count toward the mean.
 * docs/bounds-softmax.md derives the error bounds. */
#include "kernels/ops/describe.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/softmax/logits.h"
#include "kernels/ops/softmax/targets.h"

enum {
    BLEND_ROUNDINGS = 3, /* 1 - a, its product, and the sum of the two parts */
    LOSS_VARIANCES = 4   /* of (u loss)^2 each: z, the log, their difference and the blend */
};

static void settle(ts_problem *problem) {
    if (problem->options[TS_XENT_REDUCTION] != TS_REDUCTION_NONE) {
        problem->outputs[TS_XENT_LOSS].rank = 0;
    }
}

/* A term whose weight is 0 is left out, since a logit of -inf would make it NaN. */
static double blend(double smoothing, double of_target, double of_mean) {
    return (smoothing < 1 ? (1 - smoothing) * of_target : 0) +
           (smoothing > 0 ? smoothing * of_mean : 0);
}

static double row_loss(const ts_problem *problem, int64_t row, double *z, double *work) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    ts_logits_load(&problem->inputs[TS_XENT_X], row, cols, z);
    double mean_z = ts_run_sum(z, cols) / (double)cols;
    return ts_logits_log_sum(z, cols, work) -
           blend(problem->options[TS_XENT_LABEL_SMOOTHING], z[ts_target_of(problem, row)], mean_z);
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    int64_t rows = problem->dims[TS_DIM_ROWS];
    int reduction = (int)problem->options[TS_XENT_REDUCTION];
    double *loss = reference->values[TS_XENT_LOSS];
    double *losses = reduction == TS_REDUCTION_NONE ? loss : TS_TAKE(arena, double, rows);
    double *z = TS_TAKE(arena, double, problem->dims[TS_DIM_COLS]);
    double *work = TS_TAKE(arena, double, problem->dims[TS_DIM_COLS]);
    for (int64_t row = 0; row < rows; row++) {
        losses[row] = ts_is_ignored(problem, row) ? 0 : row_loss(problem, row, z, work);
    }
    if (reduction != TS_REDUCTION_NONE) {
        *loss = ts_run_sum(losses, rows) / ts_loss_divisor(problem);
    }
    reference->kept = losses;
}

/* (S9) What smoothing by a adds to a row's errors. Rounding a moves 1 - a by u a, however small
 * 1 - a is. */
static ts_error_bound with_smoothing(const ts_rounding *rounding, ts_error_bound row, double a,
                                     int64_t target, const double *z, int64_t cols, double *work) {
    ts_summing sum = ts_summing_plain(rounding, cols);
    double u = rounding->u;
    double log_sum = ts_logits_log_sum(z, cols, work);
    double of_target = log_sum - z[target];
    double mean = log_sum - ts_run_sum(z, cols) / sum.n;
    double squares = ts_run_dot(z, z, cols) / sum.n / sum.n;
    row.variance += a * a * (ts_sum_variance(sum, mean, squares) + ts_square(u * of_target));
    row.bound += a * (sum.g * mean + 2 * u * of_target) + BLEND_ROUNDINGS * u * row.magnitude;
    row.edges |= ts_edge_of_size(rounding, sum.n * mean);
    return row;
}

/* (S8) An ignored row is exactly 0, but a kernel may multiply it by 0, and so keep a NaN. */
static ts_error_bound bound_of_row(const ts_problem *problem, const ts_rounding *rounding,
                                   int64_t row, double loss, double *z, double *work) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    double u = rounding->u;
    double a = problem->options[TS_XENT_LABEL_SMOOTHING];
    ts_logit_errors e =
        ts_logit_errors_of(rounding, &problem->inputs[TS_XENT_X], row, cols, z, work);
    if (ts_is_ignored(problem, row)) {
        return (ts_error_bound){.edges = e.edges & TS_EDGE_SPOILED};
    }
    ts_error_bound plain = {e.V + LOSS_VARIANCES * ts_square(u * loss), ts_log_p_bound(u, &e, loss),
                            loss, e.edges | ts_edge_of_size(rounding, loss)};
    return a > 0 ? with_smoothing(rounding, plain, a, ts_target_of(problem, row), z, cols, work)
                 : plain;
}

/* (S10) Rows with similar logits make similar errors, so their sigmas add, not their variances. */
static ts_error_bound bound_of_total(const ts_problem *problem, const ts_rounding *rounding,
                                     const double *losses, double *z, double *work) {
    int64_t rows = problem->dims[TS_DIM_ROWS];
    double total = ts_run_sum(losses, rows);
    ts_summing sum = ts_summing_plain(rounding, rows);
    ts_error_bound all =
        ts_bound_of_sum(rounding, sum, total, total, ts_run_dot(losses, losses, rows));
    double sigma = 0;
    for (int64_t row = 0; row < rows; row++) {
        ts_error_bound part = bound_of_row(problem, rounding, row, losses[row], z, work);
        sigma += sqrt(part.variance);
        all.bound += (1 + sum.g) * part.bound;
        all.edges |= part.edges;
    }
    double n = ts_loss_divisor(problem);
    return (ts_error_bound){(all.variance + sigma * sigma) / n / n, all.bound / n, total / n,
                            all.edges | (n == 0 ? TS_EDGE_SPOILED : 0)};
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    const double *losses = reference->kept;
    bool reduces = problem->options[TS_XENT_REDUCTION] != TS_REDUCTION_NONE;
    double *z = TS_TAKE(arena, double, problem->dims[TS_DIM_COLS]);
    double *work = TS_TAKE(arena, double, problem->dims[TS_DIM_COLS]);
    for (int64_t i = 0; i < request->wanted[TS_XENT_LOSS].count; i++) {
        int64_t row = request->wanted[TS_XENT_LOSS].indices[i];
        ts_bound_give(request, TS_XENT_LOSS, row,
                      reduces
                          ? bound_of_total(problem, &request->rounding, losses, z, work)
                          : bound_of_row(problem, &request->rounding, row, losses[row], z, work));
    }
}

const ts_op ts_cross_entropy = {
    .name = "cross_entropy",
    .summary = "the loss of each row of logits against its target class",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_LOGITS}, {"target", TS_EACH_ROW, TS_TARGET}},
    .outputs = {{"loss", TS_EACH_ROW}},
    .options = TS_LOSS_OPTIONS,
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .settle = settle,
    .check = ts_targets_check,
    .derive = ts_targets_derive,
    .reference = solve,
    .bound = bound,
};
