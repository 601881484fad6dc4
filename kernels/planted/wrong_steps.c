/* Defects in sums, products and statistics. */
#include "kernels/planted/defect.h"

static ts_unfused_moments one_pass_moments(ts_work *work, const double *x, int64_t n) {
    ts_arithmetic in = work->in;
    double mean = divide(in, ts_step_sum(work, x, n), (double)n);
    double mean_square = divide(in, ts_step_dot(work, x, x, n), (double)n);
    double variance = subtract(in, mean_square, multiply(in, mean, mean));
    return (ts_unfused_moments){mean, multiply(in, variance, (double)n)};
}

void ts_plant_one_pass_variance(ts_recipe *recipe) {
    recipe->steps.moments = one_pass_moments;
    recipe->style.order = TS_ORDER_SEQUENTIAL;
}

/* n - 1 where n is wanted, and the reverse. */
static double swapped_correction(ts_work *work, double squares, int64_t n, double correction) {
    return ts_step_variance(work, squares, n, correction == 0 ? 1 : 0);
}

void ts_plant_wrong_correction(ts_recipe *recipe) {
    recipe->steps.variance = swapped_correction;
}

static double eps_after_root(ts_work *work, double variance, double eps) {
    return quotient(work->in, 1, add(work->in, root(work->in, variance), eps));
}

void ts_plant_eps_outside_sqrt(ts_recipe *recipe) {
    recipe->steps.rstd = eps_after_root;
}

static double kept_narrow(ts_work *work, double statistic) {
    return ts_round_to(work->storage, statistic);
}

void ts_plant_rounded_statistics(ts_recipe *recipe) {
    recipe->steps.kept = kept_narrow;
}

static bool storage_is_narrow(const ts_work *work) {
    return ts_formats[work->storage].size < sizeof(float);
}

/* Adds terms to totals that are held in the storage dtype. */
static void add_narrowly(ts_work *work, double *totals, const double *terms, int64_t n) {
    ts_step_add_head(work, totals, terms, n);
    ts_work_narrow(work, totals, n);
}

static double narrow_dot(ts_work *work, const double *a, const double *b, int64_t n) {
    if (!storage_is_narrow(work)) {
        return ts_step_dot(work, a, b, n);
    }
    double total = 0;
    for (int64_t i = 0; i < n; i++) {
        total = ts_round_to(work->storage, multiply_add(work->in, a[i], b ? b[i] : 1, total));
    }
    return total;
}

static double narrow_sum(ts_work *work, const double *terms, int64_t n) {
    return narrow_dot(work, terms, NULL, n);
}

static ts_unfused_moments narrow_moments(ts_work *work, const double *x, int64_t n) {
    return storage_is_narrow(work) ? ts_two_pass_moments(work, x, n) : ts_step_moments(work, x, n);
}

static void narrow_product(ts_work *work, ts_grid d, ts_grid a, ts_grid b) {
    if (!storage_is_narrow(work)) {
        ts_step_product(work, d, a, b);
        return;
    }
    ts_arithmetic in = work->in;
    double *terms = ts_work_room(work, TS_ROOM_TERMS, d.cols);
    for (int64_t i = 0; i < d.rows; i++) {
        for (int64_t k = 0; k < a.cols; k++) {
            for (int64_t j = 0; j < d.cols; j++) {
                terms[j] = multiply(in, ts_grid_get(a, i, k), ts_grid_get(b, k, j));
            }
            add_narrowly(work, d.at + i * d.cols, terms, d.cols);
        }
    }
}

void ts_plant_narrow_accumulator(ts_recipe *recipe) {
    recipe->steps.sum = narrow_sum;
    recipe->steps.dot = narrow_dot;
    recipe->steps.moments = narrow_moments;
    recipe->steps.product = narrow_product;
}

void ts_plant_narrow_group_sum(ts_recipe *recipe) {
    recipe->steps.add_head = add_narrowly;
}

static double squares_in_f16(ts_work *work, const double *x, int64_t n) {
    double *squares = ts_work_room(work, TS_ROOM_CENTRED, n);
    for (int64_t i = 0; i < n; i++) {
        squares[i] = ts_round_to(TS_F16, x[i] * x[i]);
    }
    return ts_step_sum(work, squares, n);
}

static double total_in_f16(ts_work *work, const double *losses, int64_t n) {
    return ts_round_to(TS_F16, ts_step_sum(work, losses, n));
}

void ts_plant_narrow_overflow(ts_recipe *recipe) {
    recipe->steps.squares = squares_in_f16;
    recipe->steps.total_loss = total_in_f16;
}

/* The arithmetic is sound. The defect is that the kernel does not declare it. */
void ts_plant_silent_tf32(ts_recipe *recipe) {
    recipe->style.tf32 = true;
}

static double tiled_sum(ts_work *work, const double *terms, int64_t n) {
    return ts_step_sum(work, terms, ts_whole_tiles(n));
}

static double tiled_dot(ts_work *work, const double *a, const double *b, int64_t n) {
    return ts_step_dot(work, a, b, ts_whole_tiles(n));
}

static ts_unfused_moments tiled_moments(ts_work *work, const double *x, int64_t n) {
    return ts_whole_tiles(n) < n ? ts_two_pass_moments(work, x, n) : ts_step_moments(work, x, n);
}

static void tiled_product(ts_work *work, ts_grid d, ts_grid a, ts_grid b) {
    a.cols = b.rows = ts_whole_tiles(a.cols);
    ts_step_product(work, d, a, b);
}

void ts_plant_dropped_tail(ts_recipe *recipe) {
    recipe->steps.sum = tiled_sum;
    recipe->steps.dot = tiled_dot;
    recipe->steps.moments = tiled_moments;
    recipe->steps.product = tiled_product;
}
