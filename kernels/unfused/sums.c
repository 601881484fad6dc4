/* Sums and dot products in each order of addition, and the op `sum`. */
#include "core/op_operands.h"
#include "core/scalar.h"
#include "core/simd.h"
#include "kernels/unfused/ops.h"

enum {
    LANES = 32,
    SHORTEST_IN_LANES = 2 * LANES,
    SPLIT_PARTS = 4
};

/* The terms are a b, or a alone where b is NULL. */
static inline double add_term(ts_arithmetic in, double total, const double *a, const double *b,
                              int64_t i) {
    return b ? multiply_add(in, a[i], b[i], total) : add(in, total, a[i]);
}

static double in_sequence(ts_arithmetic in, const double *a, const double *b, int64_t n) {
    if (in.single && !in.fma) {
        /* The same as the loop below, without two conversions in its chain of additions. */
        float total = 0;
        for (int64_t i = 0; i < n; i++) {
            total += b ? (float)a[i] * (float)b[i] : (float)a[i];
        }
        return total;
    }
    double total = 0;
    for (int64_t i = 0; i < n; i++) {
        total = add_term(in, total, a, b, i);
    }
    return total;
}

static inline void add_to_lanes_loop(ts_arithmetic in, const double *a, const double *b, int64_t n,
                                     double *restrict lanes) {
    for (int64_t first = 0; first < n; first += LANES) {
        int64_t count = ts_min(LANES, n - first);
        for (int64_t lane = 0; lane < count; lane++) {
            lanes[lane] = add_term(in, lanes[lane], a, b, first + lane);
        }
    }
}

TS_VECTORISED(add_to_lanes, add_to_lanes_loop,
              (ts_arithmetic in, const double *a, const double *b, int64_t n, double *lanes),
              (in, a, b, n, lanes))

static double in_lanes(ts_arithmetic in, const double *a, const double *b, int64_t n) {
    double lanes[LANES] = {0};
    add_to_lanes(in, a, b, n, lanes);
    return in_sequence(in, lanes, NULL, LANES);
}

/* Where a run is cut in two at this depth of the order's tree; n when it is added in sequence. */
int64_t ts_first_part(ts_sum_order order, int64_t n, int depth) {
    if (order == TS_ORDER_PAIRWISE && n > 2) {
        return (n + 1) / 2;
    }
    if (order == TS_ORDER_SPLIT && depth < SPLIT_PARTS - 1) {
        int64_t parts = SPLIT_PARTS - depth;
        return (n + parts - 1) / parts;
    }
    return n;
}

static double in_parts(const ts_work *work, const double *a, const double *b, int64_t n,
                       int depth) {
    int64_t cut = ts_first_part(work->style->order, n, depth);
    if (cut == n) {
        return in_sequence(work->in, a, b, n);
    }
    double first = in_parts(work, a, b, cut, SPLIT_PARTS);
    double rest = in_parts(work, a + cut, b ? b + cut : NULL, n - cut, depth + 1);
    return add(work->in, first, rest);
}

/* Stepping by this, modulo n, visits every term once. */
static int64_t step_of(ts_sum_order order, int64_t n) {
    int64_t step = order == TS_ORDER_REVERSED ? n - 1 : n * 5 / 8;
    while (ts_gcd(n, step) != 1) {
        step++;
    }
    return step;
}

static const double *reorder(ts_work *work, ts_room room, const double *values, int64_t n) {
    ts_sum_order order = work->style->order;
    if (!values || n < 2 || (order != TS_ORDER_REVERSED && order != TS_ORDER_SCRAMBLED)) {
        return values;
    }
    double *reordered = ts_work_room(work, room, n);
    int64_t step = step_of(order, n);
    for (int64_t i = 0, from = step; i < n; i++) {
        reordered[i] = values[from];
        from += from + step < n ? step : step - n;
    }
    return reordered;
}

const double *ts_reordered(ts_work *work, const double *values, int64_t n) {
    return reorder(work, TS_ROOM_REORDERED, values, n);
}

double ts_step_dot(ts_work *work, const double *a, const double *b, int64_t n) {
    if (work->style->order == TS_ORDER_USUAL) {
        return n < SHORTEST_IN_LANES ? in_sequence(work->in, a, b, n) : in_lanes(work->in, a, b, n);
    }
    return in_parts(work, ts_reordered(work, a, n), reorder(work, TS_ROOM_TERMS, b, n), n, 0);
}

double ts_step_sum(ts_work *work, const double *terms, int64_t n) {
    return ts_step_dot(work, terms, NULL, n);
}

void ts_unfused_sum(ts_work *work) {
    const ts_tensor *input = &work->call->inputs[TS_ROW_X];
    int64_t rows = ts_axes_length(input, 0, input->rank - 1);
    int64_t cols = input->shape[input->rank - 1];
    ts_dense xs = ts_work_input(work, input);
    double *x = ts_work_take(work, cols);
    double *y = ts_work_take(work, rows);
    for (int64_t row = 0; row < rows; row++) {
        ts_line_read(xs, row, cols, x);
        y[row] = work->steps->sum(work, x, cols);
    }
    ts_work_write(work, &work->call->outputs[TS_ROW_Y], y);
}
