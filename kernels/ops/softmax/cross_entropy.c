/* Cross entropy of logits against class numbers. With y = log_softmax(x) and a the smoothing,
 *
 *     a row's loss = -(1 - a) y[target] - a mean(y)
 *
 * A row whose target is ignore_index has a loss of 0, and does not count toward the mean. */
#include "kernels/ops/describe.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/softmax/logits.h"
#include "kernels/ops/softmax/targets.h"

static void settle(ts_problem *problem) {
    if (problem->options[TS_XENT_REDUCTION] != TS_REDUCTION_NONE) {
        problem->outputs[TS_XENT_LOSS].rank = 0;
    }
}

/* A term with no share is left out, since a logit of -inf would make it NaN. */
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
    double counted = 0;
    for (int64_t row = 0; row < rows; row++) {
        bool ignored = ts_is_ignored(problem, row);
        losses[row] = ignored ? 0 : row_loss(problem, row, z, work);
        counted += !ignored;
    }
    if (reduction != TS_REDUCTION_NONE) {
        *loss = ts_run_sum(losses, rows) / (reduction == TS_REDUCTION_MEAN ? counted : 1);
    }
    reference->kept = losses;
}

/* 1 - a is wrong by u a, however small it is itself. An ignored row is exactly 0, but a kernel may
 * get there by multiplying, and so keep a NaN. */
static ts_error_bound scale_of_row(const ts_problem *problem, const ts_rounding *rounding,
                                   int64_t row, double loss, double *z, double *work) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    ts_summing sum = ts_summing_plain(rounding, cols);
    double u = rounding->u;
    double a = problem->options[TS_XENT_LABEL_SMOOTHING];
    ts_logit_errors e =
        ts_logit_errors_of(rounding, &problem->inputs[TS_XENT_X], row, cols, z, work);
    if (ts_is_ignored(problem, row)) {
        return (ts_error_bound){.edges = e.edges & TS_EDGE_SPOILED};
    }
    ts_error_bound scale = {e.V + 4 * ts_square(u * loss), e.L + e.loaded + 4 * u * loss, loss,
                            e.edges | ts_edge_of_size(rounding, loss)};
    if (a > 0) {
        double log_sum = ts_logits_log_sum(z, cols, work);
        double of_target = log_sum - z[ts_target_of(problem, row)];
        double mean = log_sum - ts_run_sum(z, cols) / sum.n;
        double squares = ts_run_dot(z, z, cols) / sum.n / sum.n;
        scale.variance += a * a * (ts_sum_variance(sum, mean, squares) + ts_square(u * of_target));
        scale.bound += a * (sum.g * mean + 2 * u * of_target);
        scale.edges |= ts_edge_of_size(rounding, sum.n * mean);
    }
    return scale;
}

/* Rows with like logits have like errors, so their sigmas add as they are. */
static ts_error_bound scale_of_total(const ts_problem *problem, const ts_rounding *rounding,
                                     const double *losses, double *z, double *work) {
    int64_t rows = problem->dims[TS_DIM_ROWS];
    double total = ts_run_sum(losses, rows);
    ts_summing sum = ts_summing_plain(rounding, rows);
    ts_error_bound scale =
        ts_bound_of_sum(rounding, sum, total, total, ts_run_dot(losses, losses, rows));
    double sigma = 0;
    double counted = 0;
    for (int64_t row = 0; row < rows; row++) {
        ts_error_bound part = scale_of_row(problem, rounding, row, losses[row], z, work);
        sigma += sqrt(part.variance);
        scale.bound += (1 + sum.g) * part.bound;
        scale.edges |= part.edges;
        counted += !ts_is_ignored(problem, row);
    }
    double n = problem->options[TS_XENT_REDUCTION] == TS_REDUCTION_MEAN ? counted : 1;
    return (ts_error_bound){(scale.variance + sigma * sigma) / n / n, scale.bound / n, total / n,
                            scale.edges | (n == 0 ? TS_EDGE_SPOILED : 0)};
}

static void scale(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    const double *losses = reference->kept;
    bool reduces = problem->options[TS_XENT_REDUCTION] != TS_REDUCTION_NONE;
    double *z = TS_TAKE(arena, double, problem->dims[TS_DIM_COLS]);
    double *work = TS_TAKE(arena, double, problem->dims[TS_DIM_COLS]);
    for (int64_t i = 0; i < request->wanted[TS_XENT_LOSS].count; i++) {
        int64_t row = request->wanted[TS_XENT_LOSS].indices[i];
        ts_bound_give(request, TS_XENT_LOSS, row,
                      reduces
                          ? scale_of_total(problem, &request->rounding, losses, z, work)
                          : scale_of_row(problem, &request->rounding, row, losses[row], z, work));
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
    .scale = scale,
};
