/* The gradient of softmax from its result y: dx = y (dy - D), where D = S dy y over the row.
 * docs/bounds-softmax.md derives the error bound. */
#include "core/random.h"
#include "kernels/ops/describe.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/softmax/logits.h"

enum {
    DX_ROUNDINGS = 4 /* reading y and dy, the subtraction and the product */
};

/* The op has no x, so y is the softmax of logits from the seed. They are uniform, over a width
 * that runs from nearly flat rows to rows with one dominant entry. */
static void derive(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena) {
    if (!(which >> TS_SOFTMAXB_Y & 1)) {
        return;
    }
    const ts_tensor *y = &problem->inputs[TS_SOFTMAXB_Y];
    int64_t cols = problem->dims[TS_DIM_COLS];
    int64_t groups = (cols + TS_RANDOM_GROUP - 1) / TS_RANDOM_GROUP;
    ts_random random = ts_random_start(seed, TS_DERIVE_STREAM);
    double width = (double)(1 << ts_random_between(&random, 0, 6));
    ts_mark mark = ts_arena_mark(arena);
    uint32_t *words = TS_TAKE(arena, uint32_t, groups * TS_RANDOM_GROUP);
    double *x = TS_TAKE(arena, double, cols);
    double *p = x;
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        ts_random_words(seed, TS_DERIVE_STREAM + 1, row * groups, groups, words);
        for (int64_t i = 0; i < cols; i++) {
            x[i] = -0x1p-32 * width * words[i];
        }
        ts_logits_softmax(x, 0, cols, p);
        ts_store_f64(y->dtype, y->data, row * cols, cols, p);
    }
    ts_arena_rewind(arena, mark);
}

static void load_row(const ts_problem *problem, int input, int64_t row, double *values) {
    const ts_tensor *tensor = &problem->inputs[input];
    int64_t cols = problem->dims[TS_DIM_COLS];
    ts_load_f64(tensor->dtype, tensor->data, row * cols, cols, values);
}

static void solve(const ts_problem *problem, ts_reference *reference, ts_arena *arena) {
    int64_t cols = problem->dims[TS_DIM_COLS];
    double *y = TS_TAKE(arena, double, cols);
    for (int64_t row = 0; row < problem->dims[TS_DIM_ROWS]; row++) {
        double *dx = reference->values[TS_SOFTMAXB_DX] + row * cols;
        double *dy = dx;
        double *dy_minus_D = dx;
        load_row(problem, TS_SOFTMAXB_DY, row, dy);
        load_row(problem, TS_SOFTMAXB_Y, row, y);
        ts_run_affine(dy, ts_run_dot(dy, y, cols), 1, cols, dy_minus_D);
        ts_run_multiply(dy_minus_D, y, cols, dx);
    }
}

typedef struct row_errors {
    double D;
    ts_error_bound of_D;
    double F; /* the sum of all that can multiply an underflow, apart from the element's own y */
} row_errors;

/* (S7) It covers both y (dy - D) and y dy - y D. */
static ts_error_bound bound_of_dx(const ts_rounding *rounding, const row_errors *e, double dy,
                                  double y, double dx) {
    double u = rounding->u;
    double p = fabs(y);
    double size = (1 + p) * e->F;
    double parts = fabs(dy) + fabs(e->D);
    return (ts_error_bound){p * p * (e->of_D.variance + ts_square(u * parts)) + ts_square(u * dx) +
                                ts_square(rounding->eta * (1 + parts)),
                            p * (e->of_D.bound + DX_ROUNDINGS * u * parts) + rounding->eta * size,
                            p * (fabs(dy) + e->of_D.magnitude), ts_edge_of_size(rounding, size)};
}

static void bound(const ts_problem *problem, const ts_reference *reference,
                  const ts_bound_request *request, ts_arena *arena) {
    const ts_rounding *rounding = &request->rounding;
    int64_t cols = problem->dims[TS_DIM_COLS];
    ts_summing sum = ts_summing_plain(rounding, cols);
    double *dy = TS_TAKE(arena, double, cols);
    double *y = TS_TAKE(arena, double, cols);
    double *terms = TS_TAKE(arena, double, cols);
    for (ts_wanted rest = request->wanted[TS_SOFTMAXB_DX]; rest.count > 0;) {
        int64_t row = rest.indices[0] / cols;
        ts_wanted wanted = ts_wanted_take(&rest, (row + 1) * cols);
        load_row(problem, TS_SOFTMAXB_DY, row, dy);
        load_row(problem, TS_SOFTMAXB_Y, row, y);
        ts_run_multiply(dy, y, cols, terms);
        row_errors e = {.D = ts_run_sum(terms, cols)};
        e.of_D = ts_bound_of_sum(rounding, sum, e.D, ts_run_sum_abs(terms, cols),
                                 ts_run_dot(terms, terms, cols));
        e.F = 2 + ts_run_sum_abs(dy, cols) + ts_run_sum_abs(y, cols) + e.of_D.magnitude;
        for (int64_t i = 0; i < wanted.count; i++) {
            int64_t j = wanted.indices[i] - row * cols;
            double dx = reference->values[TS_SOFTMAXB_DX][wanted.indices[i]];
            ts_bound_give(request, TS_SOFTMAXB_DX, wanted.indices[i],
                          bound_of_dx(rounding, &e, dy[j], y[j], dx));
        }
    }
}

const ts_op ts_softmax_backward = {
    .name = "softmax_backward",
    .summary = "the gradient of softmax, from its result",
    .dims = TS_ROW_DIMS,
    .inputs = {{"dy", TS_EACH_ELEMENT, TS_GRADIENT}, {"y", TS_EACH_ELEMENT, TS_RESULT}},
    .outputs = {{"dx", TS_EACH_ELEMENT}},
    .folds_rows = true,
    .independent_dims = TS_AXIS(TS_DIM_ROWS),
    .derive = derive,
    .reference = solve,
    .bound = bound,
};
