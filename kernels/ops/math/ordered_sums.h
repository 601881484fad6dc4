/* The order in which references add up a run. vector.h has the functions that the CPU calls.
 * Valid C and CUDA. */
#ifndef TS_KERNELS_OPS_MATH_ORDERED_SUMS_H
#define TS_KERNELS_OPS_MATH_ORDERED_SUMS_H

#include "core/base.h"

/* A compensated sum. Zero-initialise one to start. */
typedef struct ts_total {
    double sum;
    double lost;
} ts_total;

/* Knuth's two-sum. */
TS_INLINE void ts_total_add(ts_total *total, double term) {
    double sum = total->sum + term;
    double arrived = sum - total->sum;
    total->lost += (total->sum - (sum - arrived)) + (term - arrived);
    total->sum = sum;
}

TS_INLINE double ts_total_value(ts_total total) {
    return isfinite(total.sum) ? total.sum + total.lost : total.sum;
}

typedef struct ts_two_sums {
    double first, second;
} ts_two_sums;

enum {
    TS_SUM_LANES = 16, /* separate sums, enough to hide the latency of addition */
    TS_SUM_BLOCK = 256 /* terms added plainly; the blocks' sums are added with compensation */
};

/* Left as a loop, this is vectorised, and its lanes then stay in registers. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name being declared. */
#define TS_EACH_LANE(lane) TS_UNROLL_BY(4) for (int lane = 0; lane < TS_SUM_LANES; lane++)

/* With d = x - shift. */
typedef enum ts_term_kind {
    TS_NO_TERM,
    TS_TERM_X,
    TS_TERM_Y,
    TS_TERM_ABS_X,
    TS_TERM_X_TIMES_Y,
    TS_TERM_D,
    TS_TERM_D_SQUARED,
    TS_TERM_D_TIMES_Y
} ts_term_kind;

TS_INLINE double ts_term_at(ts_term_kind kind, const double *x, double shift, const double *y,
                            int64_t i) {
    switch (kind) {
    case TS_TERM_X:
        return x[i];
    case TS_TERM_Y:
        return y[i];
    case TS_TERM_ABS_X:
        return fabs(x[i]);
    case TS_TERM_X_TIMES_Y:
        return x[i] * y[i];
    case TS_TERM_D:
        return x[i] - shift;
    case TS_TERM_D_SQUARED:
        return (x[i] - shift) * (x[i] - shift);
    case TS_TERM_D_TIMES_Y:
        return (x[i] - shift) * y[i];
    default:
        return 0;
    }
}

TS_INLINE double ts_sum_of_lanes(const double lanes[TS_SUM_LANES]) {
    double sums[4];
    TS_UNROLL_BY(1)
    for (int i = 0; i < 4; i++) {
        sums[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* `count` is a multiple of TS_SUM_LANES. Adding to -0 changes no number. Starting from the first
 * terms instead would become a copy in small pieces, which the first wide load must then wait for.
 */
TS_INLINE ts_two_sums ts_sum_block(ts_term_kind first, ts_term_kind second, const double *x,
                                   double shift, const double *y, int64_t count) {
    double firsts[TS_SUM_LANES];
    double seconds[TS_SUM_LANES];
    TS_EACH_LANE(lane) {
        firsts[lane] = seconds[lane] = -0.0;
    }
#ifndef __CUDACC__
#pragma GCC unroll 1
#endif
    for (int64_t i = 0; i < count; i += TS_SUM_LANES) {
        TS_EACH_LANE(lane) {
            firsts[lane] += ts_term_at(first, x, shift, y, i + lane);
            seconds[lane] += ts_term_at(second, x, shift, y, i + lane);
        }
    }
    return (ts_two_sums){ts_sum_of_lanes(firsts), ts_sum_of_lanes(seconds)};
}

/* Two sums in one pass, or one if the second is TS_NO_TERM. */
TS_INLINE ts_two_sums ts_sum_terms(ts_term_kind first, ts_term_kind second, const double *x,
                                   double shift, const double *y, int64_t count) {
    int64_t whole = count - count % TS_SUM_LANES;
    if (count == whole && count > 0 && count <= TS_SUM_BLOCK) {
        /* A lone block has nothing to compensate. The zeros turn -0 into 0, as a total does. */
        ts_two_sums block = ts_sum_block(first, second, x, shift, y, count);
        return (ts_two_sums){0.0 + block.first, 0.0 + block.second};
    }
    ts_total firsts = {0};
    ts_total seconds = {0};
    for (int64_t i = whole; i < count; i++) {
        firsts.sum += ts_term_at(first, x, shift, y, i);
        seconds.sum += ts_term_at(second, x, shift, y, i);
    }
    for (int64_t i = 0; i < whole; i += TS_SUM_BLOCK) {
        ts_two_sums block =
            ts_sum_block(first, second, x + i, shift, y + i, ts_min(TS_SUM_BLOCK, whole - i));
        ts_total_add(&firsts, block.first);
        ts_total_add(&seconds, block.second);
    }
    return (ts_two_sums){ts_total_value(firsts),
                         second == TS_NO_TERM ? 0 : ts_total_value(seconds)};
}

#endif
