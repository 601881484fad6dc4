/* Defects in softmax, and so in all that is built on it. */
#include "kernels/planted/defect.h"

static const double SENTINEL = -5e4;

static double no_maximum(ts_work *work, const double *x, int64_t n) {
    (void)work, (void)x, (void)n;
    return 0;
}

void ts_plant_no_max_subtraction(ts_recipe *recipe) {
    recipe->steps.maximum = no_maximum;
}

static void subtract_lse(ts_work *work, double *x, int64_t n, ts_normaliser row) {
    double lse = add(work->in, row.max, ts_logarithm(work->in, row.total));
    for (int64_t i = 0; i < n; i++) {
        x[i] = subtract(work->in, x[i], lse);
    }
}

void ts_plant_max_plus_log_sum(ts_recipe *recipe) {
    recipe->steps.log_probabilities = subtract_lse;
}

/* An online softmax that keeps its total as it was when the maximum rises. */
static ts_normaliser never_rescaled(ts_work *work, const double *x, double *e, int64_t n) {
    ts_normaliser running = {-INFINITY, 0};
    for (int64_t first = 0; first < n; first += TS_PLANTED_TILE) {
        int64_t count = ts_min(TS_PLANTED_TILE, n - first);
        running.max = fmax(running.max, ts_step_maximum(work, x + first, count));
        if (running.max != -INFINITY) {
            ts_exp_shifted(work, x + first, running.max, e, count);
            running.total = add(work->in, running.total, ts_step_sum(work, e, count));
        }
    }
    ts_normaliser right = ts_step_exponentials(work, x, e, n);
    return isnan(right.total) ? right : running;
}

void ts_plant_missed_rescale(ts_recipe *recipe) {
    recipe->steps.exponentials = never_rescaled;
}

static double maximum_from_sentinel(ts_work *work, const double *x, int64_t n) {
    double max = ts_step_maximum(work, x, n);
    return max < SENTINEL ? SENTINEL : max;
}

void ts_plant_finite_sentinel(ts_recipe *recipe) {
    recipe->steps.maximum = maximum_from_sentinel;
}

/* An online softmax takes its first tile against that tile's own maximum, and rescales later. With
 * no guard, a first tile of -inf leaves a NaN in the total for good. */
static ts_normaliser unguarded_first_tile(ts_work *work, const double *x, double *e, int64_t n) {
    int64_t count = ts_min(TS_PLANTED_TILE, n);
    ts_exp_shifted(work, x, ts_step_maximum(work, x, count), e, count);
    double first_total = ts_step_sum(work, e, count);
    ts_normaliser row = ts_step_exponentials(work, x, e, n);
    row.total = isnan(first_total) ? first_total : row.total;
    return row;
}

void ts_plant_empty_tile_nan(ts_recipe *recipe) {
    recipe->steps.exponentials = unguarded_first_tile;
}

static double maximum_of_numbers(ts_work *work, const double *x, int64_t n) {
    (void)work;
    double max = -INFINITY;
    for (int64_t i = 0; i < n; i++) {
        max = fmax(max, x[i]);
    }
    return max;
}

void ts_plant_nan_dropped(ts_recipe *recipe) {
    recipe->steps.maximum = maximum_of_numbers;
}
