/* softmax and log_softmax of each row. logits.h has the formulas. */
#include "core/parallel.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/softmax/logits.h"

/* Whether a row is all -inf, and the op gives zeros for that. */
static bool gives_zeros(const ts_problem *problem, int64_t row) {
    const ts_tensor *x = &problem->inputs[TS_ROW_X];
    int64_t cols = problem->dims[TS_DIM_COLS];
    bool is_empty =
        problem->op == &ts_softmax && problem->options[TS_SOFTMAX_EMPTY_ROW] == TS_EMPTY_ROW_ZERO;
    for (int64_t i = 0; is_empty && i < cols; i++) {
        is_empty = ts_load(x->dtype, x->data, row * cols + i) == -INFINITY;
    }
    return is_empty;
}

static void solve_rows(const void *context, int64_t first, int64_t end, ts_arena *arena) {
    const ts_solving *s = context;
    int64_t cols = s->problem->dims[TS_DIM_COLS];
    const ts_tensor *x = &s->problem->inputs[TS_ROW_X];
    bool takes_log = s->problem->op == &ts_log_softmax;
    double *work = TS_TAKE(arena, double, cols);
    for (int64_t row = first; row < end; row++) {
        double *y = s->reference->values[TS_ROW_Y] + row * cols;
        if (gives_zeros(s->problem, row)) {
            ts_run_clear(y, cols);
        } else if (takes_log) {
            double *z = y;
            ts_logits_load(x, row, cols, z);
            ts_run_affine(z, ts_logits_log_sum(z, cols, work), 1, cols, y);
        } else {
            /* x goes into `work`, so that y's cache misses overlap with the exponentials. */
            ts_load_f64(x->dtype, x->data, row * cols, cols, work);
            ts_logits_softmax(work, ts_run_max(work, cols), cols, y);
        }
    }
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    ts_share_out(problem->dims[TS_DIM_ROWS], problem->dims[TS_DIM_COLS], solve_rows,
                 &(ts_solving){problem, reference}, arena);
}

/* (S6) Up to 1, E + E^2 is a cheap upper bound on expm1(E). */
static ts_error_bound bound_of_p(const ts_rounding *rounding, const ts_logit_errors *e, double z,
                                 double p) {
    double eta = rounding->eta;
    double E = p == 0 ? 0 : ts_log_p_bound(rounding->u, e, z);
    double variance = p == 0 ? 0 : p * p * (e->V + ts_square(rounding->u * z));
    double growth = E <= 1 ? E + E * E : expm1(E);
    return (ts_error_bound){variance + eta * eta, p * growth + 2 * eta, p, e->edges};
}

/* (S5) A logit of -inf must give exactly -inf. A finite one may overflow in x - max. */
static ts_error_bound bound_of_log_p(const ts_rounding *rounding, const ts_logit_errors *e,
                                     double z, double y) {
    if (z == -INFINITY) {
        return (ts_error_bound){.magnitude = INFINITY, .edges = e->edges};
    }
    return (ts_error_bound){e->V + 2 * ts_square(rounding->u * y) + ts_square(e->mu),
                            ts_log_p_bound(rounding->u, e, y) + e->mu, fabs(y),
                            e->edges | ts_edge_of_size(rounding, fabs(z))};
}

static void give_exact(const ts_bound_request *request, ts_wanted wanted) {
    for (int64_t i = 0; i < wanted.count; i++) {
        ts_bound_give(request, TS_ROW_Y, wanted.indices[i], (ts_error_bound){0});
    }
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    const ts_rounding *rounding = &request->rounding;
    int64_t cols = problem->dims[TS_DIM_COLS];
    double *z = TS_TAKE(arena, double, cols);
    double *work = TS_TAKE(arena, double, cols);
    for (ts_wanted rest = request->wanted[TS_ROW_Y]; rest.count > 0;) {
        int64_t row = rest.indices[0] / cols;
        ts_wanted wanted = ts_wanted_take(&rest, (row + 1) * cols);
        if (gives_zeros(problem, row)) {
            give_exact(request, wanted);
            continue;
        }
        ts_logit_errors e =
            ts_logit_errors_of(rounding, &problem->inputs[TS_ROW_X], row, cols, z, work);
        for (int64_t i = 0; i < wanted.count; i++) {
            int64_t index = wanted.indices[i];
            double y = reference->values[TS_ROW_Y][index];
            ts_bound_give(request, TS_ROW_Y, index,
                          problem->op == &ts_softmax
                              ? bound_of_p(rounding, &e, z[index - row * cols], y)
                              : bound_of_log_p(rounding, &e, z[index - row * cols], y));
        }
    }
}

const ts_op ts_softmax = {
    .name = "softmax",
    .summary = "the softmax of each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_LOGITS}},
    .outputs = {{"y", TS_EACH_ELEMENT, TS_RESULT}},
    .options =
        {{"empty_row", TS_CHOICE, TS_EMPTY_ROW_NAN, 0, 1, {"nan", "zero"}, .is_convention = true}},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .reference = solve,
    .bound = bound,
};

const ts_op ts_log_softmax = {
    .name = "log_softmax",
    .summary = "the logarithm of the softmax of each row",
    .dims = TS_ROW_DIMS,
    .inputs = {{"x", TS_EACH_ELEMENT, TS_LOGITS}},
    .outputs = {{"y", TS_EACH_ELEMENT, TS_RESULT}},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .reference = solve,
    .bound = bound,
};
