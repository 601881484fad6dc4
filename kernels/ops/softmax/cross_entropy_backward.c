/* The gradient of cross_entropy. With p = softmax(x) and a the smoothing,
 *
 *     dx = G (p - T)      T = (1 - a) [the class is the target] + a / cols
 *
 * G is the row's dloss, divided for a mean by the number of rows that count. An ignored row has a
 * gradient of 0. docs/bounds-softmax.md derives the error bound. */
#include "kernels/ops/math/vector.h"
#include "kernels/ops/softmax/logits.h"
#include "kernels/ops/softmax/targets.h"

enum {
    DX_ROUNDINGS = 8 /* three for G, three for T, the subtraction and the product */
};

static void settle(ts_problem *problem) {
    if (problem->options[TS_XENT_REDUCTION] != TS_REDUCTION_NONE) {
        problem->inputs[TS_XENTB_DLOSS].rank = 0;
    }
}

static double dloss_of(const ts_problem *problem, int64_t row) {
    const ts_tensor *dloss = &problem->inputs[TS_XENTB_DLOSS];
    return ts_load(dloss->dtype, dloss->data, dloss->rank == 0 ? 0 : row);
}

/* Where the target's p is large, p - 1 is minus the sum of the others, which does not cancel. Where
 * it is small that sum would bring in their errors, which the bound does not allow for. */
static void solve_row(const ts_problem *problem, int64_t row, double G, double *dx) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    int64_t target = ts_target_of(problem, row);
    double a = problem->options[TS_XENT_LABEL_SMOOTHING];
    double *z = dx;
    double *p = dx;
    ts_logits_load(&problem->inputs[TS_XENT_X], row, cols, z);
    ts_logits_softmax(z, 0, cols, p);
    double p_target = p[target];
    double *q = dx; /* p - (1 - a) [the class is the target] */
    q[target] = 0;
    q[target] = a + (p_target > 0.5 ? -ts_run_sum(q, cols) : p_target - 1);
    ts_run_affine(q, a / (double)cols, G, cols, dx);
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    (void)arena;
    int64_t cols = problem->dims[TS_DIM_COLS];
    double divisor = ts_loss_divisor(problem);
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        double *dx = reference->values[TS_XENTB_DX] + row * cols;
        if (ts_is_ignored(problem, row)) {
            ts_run_clear(dx, cols);
        } else {
            solve_row(problem, row, dloss_of(problem, row) / divisor, dx);
        }
    }
}

typedef struct row_errors {
    ts_logit_errors logits;
    double log_sum;
    double of_lse; /* what an exponent gains when p is exp(x - lse), for a saved lse */
    double dloss, G;
    ts_summing of_T; /* autograd multiplies p by the row's sum of G T, not by G itself */
    unsigned edges;
} row_errors;

/* (S11) Rounding lse = max + log_sum moves it no further than to max, which is a float already. */
static double saved_lse_bound(double u, double max, double log_sum, double L) {
    return fmin(2 * u * fabs(max + log_sum), log_sum + L);
}

static row_errors errors_of_row(const ts_problem *problem, const ts_rounding *rounding, int64_t row,
                                double divisor, double *z, double *work) {
    const ts_tensor *x = &problem->inputs[TS_XENT_X];
    int64_t cols = problem->dims[TS_DIM_COLS];
    bool smooths = problem->options[TS_XENT_LABEL_SMOOTHING] > 0;
    double max = ts_logits_load(x, row, cols, z);
    row_errors e = {.logits = ts_logit_errors_of(rounding, x, row, cols, z, work),
                    .dloss = fabs(dloss_of(problem, row)),
                    .of_T = ts_summing_plain(rounding, smooths ? cols : 0)};
    e.log_sum = ts_logits_log_sum(z, cols, work);
    e.of_lse = saved_lse_bound(rounding->u, max, e.log_sum, e.logits.L);
    e.G = e.dloss / divisor;
    e.edges = e.logits.edges | ts_edge_of_size(rounding, divisor) |
              ts_edge_of_size(rounding, 2 * e.dloss);
    return e;
}

/* (S12) `T` counts a target as 1, not 1 - a: rounding a moves 1 - a by u a, however small it is. */
static ts_error_bound bound_of_element(const ts_rounding *rounding, const row_errors *e, double z,
                                       double T) {
    double u = rounding->u;
    double y = z - e->log_sum;
    double p = exp(y);
    double E = e->logits.L + e->logits.loaded + e->of_lse + e->of_T.g +
               TS_EXPONENT_ROUNDINGS * u * fabs(y);
    double Wp = p == 0 ? 0 : p * expm1(E);
    double Vp = p == 0 ? 0 : p * p * (e->logits.V + e->of_T.a + ts_square(u * y));
    double underflow = rounding->eta * (1 + e->dloss);
    double usual_underflow = (1 + e->of_T.n * p / 2) * underflow;
    return (ts_error_bound){
        ts_square(e->G) * (Vp + 2 * ts_square(u * (p + T))) + ts_square(usual_underflow),
        e->G * (Wp + DX_ROUNDINGS * u * (p + Wp + T)) + (DX_ROUNDINGS + e->of_T.n * p) * underflow,
        e->G * (p + T), e->edges};
}

/* An ignored row is exactly 0, but a kernel may get there by multiplying, and so keep a NaN: one
 * from its inputs, or that of a mean over no rows. */
static ts_error_bound bound_of_ignored(const row_errors *e) {
    return (ts_error_bound){.edges = (e->edges & TS_EDGE_SPOILED) |
                                     (isfinite(e->G) ? 0 : TS_EDGE_SPOILED)};
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    (void)reference;
    const ts_rounding *rounding = &request->rounding;
    int64_t cols = problem->dims[TS_DIM_COLS];
    double uniform = problem->options[TS_XENT_LABEL_SMOOTHING] / (double)cols;
    double divisor = ts_loss_divisor(problem);
    double *z = TS_TAKE(arena, double, cols);
    double *work = TS_TAKE(arena, double, cols);
    for (ts_wanted rest = request->wanted[TS_XENTB_DX]; rest.count > 0;) {
        int64_t row = rest.indices[0] / cols;
        ts_wanted wanted = ts_wanted_take(&rest, (row + 1) * cols);
        row_errors e = errors_of_row(problem, rounding, row, divisor, z, work);
        bool is_ignored = ts_is_ignored(problem, row);
        int64_t target = ts_target_of(problem, row);
        for (int64_t i = 0; i < wanted.count; i++) {
            int64_t j = wanted.indices[i] - row * cols;
            ts_bound_give(request, TS_XENTB_DX, wanted.indices[i],
                          is_ignored
                              ? bound_of_ignored(&e)
                              : bound_of_element(rounding, &e, z[j], uniform + (j == target)));
        }
    }
}

const ts_op ts_cross_entropy_backward = {
    .name = "cross_entropy_backward",
    .summary = "the gradient of cross_entropy",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_LOGITS},
               {"target", TS_EACH_ROW, TS_TARGET},
               {"dloss", TS_EACH_ROW, TS_GRADIENT}},
    .outputs = {{"dx", TS_EACH_ELEMENT, .dtype_of = "x"}},
    .options = TS_LOSS_OPTIONS,
    .folds_rows = true,
    .settle = settle,
    .check = ts_targets_check,
    .derive = ts_targets_derive,
    .reference = solve,
    .bound = bound,
};
