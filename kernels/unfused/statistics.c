/* Means and variances, by Welford's update or by two passes, and the op `var_mean`. */
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/unfused/ops.h"

enum {
    FEW_LANES = 8,
    MANY_LANES = 32,
    LEAST_ROUNDS = 8, /* with fewer values in each, merging the lanes costs more than they save */
    UNDIVIDED = 64    /* a depth at which ts_first_part splits no further */
};

/* Welford: takes in x as the count-th value. */
static inline ts_unfused_moments update(ts_arithmetic in, ts_unfused_moments so_far, double x,
                                        int64_t count) {
    double delta = subtract(in, x, so_far.mean);
    double mean = add(in, so_far.mean, divide(in, delta, (double)count));
    return (ts_unfused_moments){mean,
                                multiply_add(in, delta, subtract(in, x, mean), so_far.squares)};
}

/* Chan: the moments of two runs together. */
static ts_unfused_moments merge(ts_arithmetic in, ts_unfused_moments a, int64_t a_count,
                                ts_unfused_moments b, int64_t b_count) {
    double delta = subtract(in, b.mean, a.mean);
    double share = divide(in, (double)b_count, (double)(a_count + b_count));
    double weight = multiply(in, (double)a_count, share);
    double within = add(in, a.squares, b.squares);
    return (ts_unfused_moments){multiply_add(in, delta, share, a.mean),
                                multiply_add(in, multiply(in, delta, weight), delta, within)};
}

static ts_unfused_moments in_sequence(ts_arithmetic in, const double *x, int64_t n) {
    ts_unfused_moments moments = {0, 0};
    for (int64_t i = 0; i < n; i++) {
        moments = update(in, moments, x[i], i + 1);
    }
    return moments;
}

static inline void update_lanes_loop(ts_arithmetic in, const double *x, int64_t rounds, int lanes,
                                     double *restrict means, double *restrict squares) {
    for (int64_t round = 0; round < rounds; round++) {
        for (int lane = 0; lane < lanes; lane++) {
            ts_unfused_moments so_far = {means[lane], squares[lane]};
            so_far = update(in, so_far, x[round * lanes + lane], round + 1);
            means[lane] = so_far.mean;
            squares[lane] = so_far.squares;
        }
    }
}

TS_VECTORISED(update_lanes, update_lanes_loop,
              (ts_arithmetic in, const double *x, int64_t rounds, int lanes, double *means,
               double *squares),
              (in, x, rounds, lanes, means, squares))

static ts_unfused_moments in_lanes(ts_arithmetic in, const double *x, int64_t n) {
    int lanes = n / MANY_LANES < MANY_LANES ? FEW_LANES : MANY_LANES;
    double means[MANY_LANES] = {0};
    double squares[MANY_LANES] = {0};
    int64_t rounds = n / lanes;
    update_lanes(in, x, rounds, lanes, means, squares);
    ts_unfused_moments moments = {means[0], squares[0]};
    for (int lane = 1; lane < lanes; lane++) {
        ts_unfused_moments next = {means[lane], squares[lane]};
        moments = merge(in, moments, lane * rounds, next, rounds);
    }
    for (int64_t i = rounds * lanes; i < n; i++) {
        moments = update(in, moments, x[i], i + 1);
    }
    return moments;
}

static ts_unfused_moments in_parts(const ts_work *work, const double *x, int64_t n, int depth) {
    int64_t cut = ts_first_part(work->style->order, n, depth);
    if (cut == n) {
        return in_sequence(work->in, x, n);
    }
    return merge(work->in, in_parts(work, x, cut, UNDIVIDED), cut,
                 in_parts(work, x + cut, n - cut, depth + 1), n - cut);
}

static inline void centre_loop(ts_arithmetic in, const double *x, double mean, double *restrict to,
                               int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        to[i] = subtract(in, x[i], mean);
    }
}

TS_VECTORISED(centre, centre_loop,
              (ts_arithmetic in, const double *x, double mean, double *to, int64_t n),
              (in, x, mean, to, n))

ts_unfused_moments ts_two_pass_moments(ts_work *work, const double *x, int64_t n) {
    double mean = divide(work->in, work->steps->sum(work, x, n), (double)n);
    double *centred = ts_work_room(work, TS_ROOM_CENTRED, n);
    centre(work->in, x, mean, centred, n);
    return (ts_unfused_moments){mean, work->steps->dot(work, centred, centred, n)};
}

ts_unfused_moments ts_step_moments(ts_work *work, const double *x, int64_t n) {
    if (work->style->two_pass || n == 0) {
        return ts_two_pass_moments(work, x, n);
    }
    if (work->style->order == TS_ORDER_USUAL && n / FEW_LANES >= LEAST_ROUNDS) {
        return in_lanes(work->in, x, n);
    }
    return in_parts(work, ts_reordered(work, x, n), n, 0);
}

double ts_step_squares(ts_work *work, const double *x, int64_t n) {
    return work->steps->dot(work, x, x, n);
}

double ts_step_variance(ts_work *work, double squares, int64_t n, double correction) {
    double divisor = (double)n - correction;
    return divide(work->in, squares, divisor > 0 ? divisor : 0);
}

double ts_step_rstd(ts_work *work, double variance, double eps) {
    return quotient(work->in, 1, root(work->in, add(work->in, variance, eps)));
}

double ts_step_kept(ts_work *work, double statistic) {
    (void)work;
    return statistic;
}

ts_statistics ts_line_statistics(ts_work *work, const double *x, int64_t n, bool centred) {
    const ts_steps *steps = work->steps;
    ts_unfused_moments moments =
        centred ? steps->moments(work, x, n) : (ts_unfused_moments){0, steps->squares(work, x, n)};
    double variance = steps->variance(work, moments.squares, n, 0);
    double rstd = steps->rstd(work, variance, work->call->options[TS_NORM_EPS].value);
    return (ts_statistics){steps->kept(work, moments.mean), steps->kept(work, rstd)};
}

void ts_unfused_var_mean(ts_work *work) {
    const ts_call *call = work->call;
    const ts_tensor *input = &call->inputs[TS_ROW_X];
    int64_t rows = ts_axes_length(input, 0, input->rank - 1);
    int64_t cols = input->shape[input->rank - 1];
    double correction = call->options[TS_VAR_MEAN_CORRECTION].value;
    ts_dense xs = ts_work_input(work, input);
    double *x = ts_work_take(work, cols);
    double *var = ts_work_take(work, rows);
    double *mean = ts_work_take(work, rows);
    for (int64_t row = 0; row < rows; row++) {
        ts_line_read(xs, row, cols, x);
        ts_unfused_moments moments = work->steps->moments(work, x, cols);
        mean[row] = moments.mean;
        var[row] = work->steps->variance(work, moments.squares, cols, correction);
    }
    ts_work_write(work, &call->outputs[TS_VAR_MEAN_VAR], var);
    ts_work_write(work, &call->outputs[TS_VAR_MEAN_MEAN], mean);
}
