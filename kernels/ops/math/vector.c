#include "kernels/ops/math/vector.h"

#include "core/float_bits.h"
#include "core/simd.h"

enum {
    LANES = 16, /* separate sums, enough to hide the latency of addition */
    BLOCK = 256 /* terms added plainly; the blocks' sums are added with compensation */
};

/* Left as a loop, this is vectorised, and its lanes then stay in registers. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name being declared. */
#define EACH_LANE(lane) _Pragma("GCC unroll 4") for (int lane = 0; lane < LANES; lane++)

/* With d = x - shift. */
typedef enum term_kind {
    NO_TERM,
    X,
    Y,
    ABS_X,
    X_TIMES_Y,
    D,
    D_SQUARED,
    D_TIMES_Y
} term_kind;

TS_INLINE double term(term_kind kind, const double *x, double shift, const double *y, int64_t i) {
    switch (kind) {
    case X:
        return x[i];
    case Y:
        return y[i];
    case ABS_X:
        return fabs(x[i]);
    case X_TIMES_Y:
        return x[i] * y[i];
    case D:
        return x[i] - shift;
    case D_SQUARED:
        return (x[i] - shift) * (x[i] - shift);
    case D_TIMES_Y:
        return (x[i] - shift) * y[i];
    default:
        return 0;
    }
}

TS_INLINE double sum_of_lanes(const double lanes[LANES]) {
    double sums[4];
#pragma GCC unroll 1
    for (int i = 0; i < 4; i++) {
        sums[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* `count` is a multiple of LANES. Adding to -0 changes no number. Starting from the first terms
 * instead would become a copy in small pieces, which the first wide load must then wait for. */
TS_INLINE ts_two_sums sum_block(term_kind first, term_kind second, const double *x, double shift,
                                const double *y, int64_t count) {
    double firsts[LANES];
    double seconds[LANES];
    EACH_LANE(lane) {
        firsts[lane] = seconds[lane] = -0.0;
    }
#pragma GCC unroll 1
    for (int64_t i = 0; i < count; i += LANES) {
        EACH_LANE(lane) {
            firsts[lane] += term(first, x, shift, y, i + lane);
            seconds[lane] += term(second, x, shift, y, i + lane);
        }
    }
    return (ts_two_sums){sum_of_lanes(firsts), sum_of_lanes(seconds)};
}

/* Two sums in one pass, or one if the second is NO_TERM. */
TS_INLINE ts_two_sums sum_terms(term_kind first, term_kind second, const double *x, double shift,
                                const double *y, int64_t count) {
    int64_t whole = count - count % LANES;
    if (count == whole && count > 0 && count <= BLOCK) {
        /* A lone block has nothing to compensate. The zeros turn -0 into 0, as a total does. */
        ts_two_sums block = sum_block(first, second, x, shift, y, count);
        return (ts_two_sums){0.0 + block.first, 0.0 + block.second};
    }
    ts_total firsts = {0};
    ts_total seconds = {0};
    for (int64_t i = whole; i < count; i++) {
        firsts.sum += term(first, x, shift, y, i);
        seconds.sum += term(second, x, shift, y, i);
    }
    for (int64_t i = 0; i < whole; i += BLOCK) {
        ts_two_sums block = sum_block(first, second, x + i, shift, y + i, ts_min(BLOCK, whole - i));
        ts_total_add(&firsts, block.first);
        ts_total_add(&seconds, block.second);
    }
    return (ts_two_sums){ts_total_value(firsts), second == NO_TERM ? 0 : ts_total_value(seconds)};
}

/* The first kind of term names the pair. */
TS_INLINE void sum_kind(term_kind kind, const double *x, double shift, const double *y,
                        int64_t count, ts_two_sums *sums) {
    *sums = kind == X           ? sum_terms(X, NO_TERM, x, shift, y, count)
            : kind == ABS_X     ? sum_terms(ABS_X, NO_TERM, x, shift, y, count)
            : kind == X_TIMES_Y ? sum_terms(X_TIMES_Y, NO_TERM, x, shift, y, count)
            : kind == D         ? sum_terms(D, D_SQUARED, x, shift, y, count)
                                : sum_terms(Y, D_TIMES_Y, x, shift, y, count);
}

TS_VECTORISED(sum_any, sum_kind,
              (term_kind kind, const double *x, double shift, const double *y, int64_t count,
               ts_two_sums *sums),
              (kind, x, shift, y, count, sums))

static ts_two_sums sums_of(term_kind kind, const double *x, double shift, const double *y,
                           int64_t count) {
    ts_two_sums sums;
    sum_any(kind, x, shift, y, count, &sums);
    return sums;
}

double ts_run_sum(const double *x, int64_t count) {
    return sums_of(X, x, 0, x, count).first;
}

double ts_run_sum_abs(const double *x, int64_t count) {
    return sums_of(ABS_X, x, 0, x, count).first;
}

double ts_run_dot(const double *x, const double *y, int64_t count) {
    return sums_of(X_TIMES_Y, x, 0, y, count).first;
}

ts_two_sums ts_run_moments_about(const double *x, double shift, int64_t count) {
    return sums_of(D, x, shift, x, count);
}

ts_two_sums ts_run_weighted_about(const double *x, double shift, const double *y, int64_t count) {
    return sums_of(Y, x, shift, y, count);
}

TS_INLINE double max_terms(term_kind kind, const double *x, int64_t count, double least) {
    int64_t whole = count - count % LANES;
    double lanes[LANES];
    EACH_LANE(lane) {
        lanes[lane] = least;
    }
    for (int64_t i = 0; i < whole; i += LANES) {
        EACH_LANE(lane) {
            lanes[lane] = ts_larger(lanes[lane], term(kind, x, 0, x, i + lane));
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
        best = ts_larger(best, term(kind, x, 0, x, i));
    }
    return best;
}

TS_INLINE void max_kind(term_kind kind, const double *x, int64_t count, double *max) {
    *max = kind == X ? max_terms(X, x, count, -INFINITY) : max_terms(ABS_X, x, count, 0);
}

TS_VECTORISED(max_any, max_kind, (term_kind kind, const double *x, int64_t count, double *max),
              (kind, x, count, max))

double ts_run_max(const double *x, int64_t count) {
    double max;
    max_any(X, x, count, &max);
    return max;
}

double ts_run_max_abs(const double *x, int64_t count) {
    double max;
    max_any(ABS_X, x, count, &max);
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
