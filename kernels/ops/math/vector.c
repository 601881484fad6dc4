#include "kernels/ops/math/vector.h"

#include "core/float_bits.h"
#include "core/simd.h"

/* The first kind of term names the pair. */
TS_INLINE void sum_kind(ts_term_kind kind, const double *x, double shift, const double *y,
                        int64_t count, ts_two_sums *sums) {
    *sums = kind == TS_TERM_X       ? ts_sum_terms(TS_TERM_X, TS_NO_TERM, x, shift, y, count)
            : kind == TS_TERM_ABS_X ? ts_sum_terms(TS_TERM_ABS_X, TS_NO_TERM, x, shift, y, count)
            : kind == TS_TERM_X_TIMES_Y
                ? ts_sum_terms(TS_TERM_X_TIMES_Y, TS_NO_TERM, x, shift, y, count)
            : kind == TS_TERM_D ? ts_sum_terms(TS_TERM_D, TS_TERM_D_SQUARED, x, shift, y, count)
                                : ts_sum_terms(TS_TERM_Y, TS_TERM_D_TIMES_Y, x, shift, y, count);
}

TS_VECTORISED(sum_any, sum_kind,
              (ts_term_kind kind, const double *x, double shift, const double *y, int64_t count,
               ts_two_sums *sums),
              (kind, x, shift, y, count, sums))

static ts_two_sums sums_of(ts_term_kind kind, const double *x, double shift, const double *y,
                           int64_t count) {
    ts_two_sums sums;
    sum_any(kind, x, shift, y, count, &sums);
    return sums;
}

double ts_run_sum(const double *x, int64_t count) {
    return sums_of(TS_TERM_X, x, 0, x, count).first;
}

double ts_run_sum_abs(const double *x, int64_t count) {
    return sums_of(TS_TERM_ABS_X, x, 0, x, count).first;
}

double ts_run_dot(const double *x, const double *y, int64_t count) {
    return sums_of(TS_TERM_X_TIMES_Y, x, 0, y, count).first;
}

ts_two_sums ts_run_moments_about(const double *x, double shift, int64_t count) {
    return sums_of(TS_TERM_D, x, shift, x, count);
}

ts_two_sums ts_run_weighted_about(const double *x, double shift, const double *y, int64_t count) {
    return sums_of(TS_TERM_Y, x, shift, y, count);
}

TS_INLINE double max_terms(ts_term_kind kind, const double *x, int64_t count, double least) {
    int64_t whole = count - count % TS_SUM_LANES;
    double lanes[TS_SUM_LANES];
    TS_EACH_LANE(lane) {
        lanes[lane] = least;
    }
    for (int64_t i = 0; i < whole; i += TS_SUM_LANES) {
        TS_EACH_LANE(lane) {
            lanes[lane] = ts_larger(lanes[lane], ts_term_at(kind, x, 0, x, i + lane));
        }
    }
    double tops[4];
#pragma GCC unroll 1
    for (int i = 0; i < 4; i++) {
        tops[i] =
            ts_larger(ts_larger(lanes[i + 12], lanes[i + 4]), ts_larger(lanes[i + 8], lanes[i]));
    }
    double best = ts_larger(ts_larger(tops[3], tops[1]), ts_larger(tops[2], tops[0]));
    for (int64_t i = whole; i < count; i++) {
        best = ts_larger(best, ts_term_at(kind, x, 0, x, i));
    }
    return best;
}

TS_INLINE void max_kind(ts_term_kind kind, const double *x, int64_t count, double *max) {
    *max = kind == TS_TERM_X ? max_terms(TS_TERM_X, x, count, -INFINITY)
                             : max_terms(TS_TERM_ABS_X, x, count, 0);
}

TS_VECTORISED(max_any, max_kind, (ts_term_kind kind, const double *x, int64_t count, double *max),
              (kind, x, count, max))

double ts_run_max(const double *x, int64_t count) {
    double max;
    max_any(TS_TERM_X, x, count, &max);
    return max;
}

double ts_run_max_abs(const double *x, int64_t count) {
    double max;
    max_any(TS_TERM_ABS_X, x, count, &max);
    return max;
}

double ts_run_max_finite(const double *x, int64_t count) {
    double max = ts_run_max_abs(x, count);
    if (max == INFINITY) {
        max = 0;
        for (int64_t i = 0; i < count; i++) {
            max = isfinite(x[i]) ? ts_larger(max, fabs(x[i])) : max;
        }
    }
    return max;
}

bool ts_run_is_finite(const double *x, int64_t count) {
    if (isfinite(ts_run_sum(x, count))) {
        return true;
    }
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(x[i])) {
            return false;
        }
    }
    return true;
}

TS_INLINE void multiply_loop(const double *x, const double *y, int64_t count, double *product) {
    for (int64_t i = 0; i < count; i++) {
        product[i] = x[i] * y[i];
    }
}

TS_VECTORISED(multiply, multiply_loop,
              (const double *x, const double *y, int64_t count, double *product),
              (x, y, count, product))

void ts_run_multiply(const double *x, const double *y, int64_t count, double *product) {
    multiply(x, y, count, product);
}

TS_INLINE void add_loop(const double *x, int64_t count, double *sum) {
    for (int64_t i = 0; i < count; i++) {
        sum[i] += x[i];
    }
}

TS_VECTORISED(add, add_loop, (const double *x, int64_t count, double *sum), (x, count, sum))

void ts_run_add(const double *x, int64_t count, double *sum) {
    add(x, count, sum);
}

TS_INLINE void fill_loop(double *x, int64_t count, double value) {
    for (int64_t i = 0; i < count; i++) {
        x[i] = value;
    }
}

TS_VECTORISED(fill, fill_loop, (double *x, int64_t count, double value), (x, count, value))

void ts_run_fill(double *x, int64_t count, double value) {
    fill(x, count, value);
}

TS_INLINE void affine_loop(const double *x, double shift, double factor, int64_t count, double *y) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = (x[i] - shift) * factor;
    }
}

TS_VECTORISED(affine, affine_loop,
              (const double *x, double shift, double factor, int64_t count, double *y),
              (x, shift, factor, count, y))

void ts_run_affine(const double *x, double shift, double factor, int64_t count, double *y) {
    affine(x, shift, factor, count, y);
}
