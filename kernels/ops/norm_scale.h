/* The error scales of the norms, in the names of norm.h. Beside a quantity, W is its worst-case
 * error and V its variance. With d = x - m and a = |x| + |m|, the formulas allow for kernels that
 * never form d: x (r w) + (b - m r w) forward, and sums of dy x backward. */
#ifndef TS_KERNELS_OPS_NORM_SCALE_H
#define TS_KERNELS_OPS_NORM_SCALE_H

#include "kernels/ops/norm.h"
#include "kernels/ops/scale.h"

/* The errors of one group's statistics, as a kernel goes on to use them. */
typedef struct ts_moment_errors {
    double Wm, Vm;
    double Wv, Vv;
    double Wr, Vr;
    double R; /* the largest r that the kernel can have */
    double mean_abs_x;
    unsigned mean_edges, var_edges;
    unsigned edges; /* of whatever uses r */
} ts_moment_errors;

/* How a kernel may narrow the statistics: `early`, before it uses them at all, and then to save
 * them for a backward op. */
typedef struct ts_moment_narrowing {
    ts_narrowing early, saved_mean, saved_rstd;
} ts_moment_narrowing;

ts_moment_narrowing ts_moment_narrowing_of(const ts_norm *norm, const ts_problem *problem,
                                           const ts_rounding *rounding);

ts_moment_errors ts_moment_errors_of(const ts_norm *norm, const ts_rounding *rounding,
                                     const ts_moment_narrowing *narrowing, ts_piece *piece,
                                     int64_t group, const ts_moments *moments);

/* Sums of magnitudes over a group, with d = x - m and a = |x| + |m|. A 2 marks a sum of squares.
 * Where the group has one weight, every sum that a gradient's scale needs follows from these. */
typedef struct ts_group_sizes {
    double dy, a, dy_a, dy_d;
    double dy2, dy_a2, dy_d2;
    double largest_dy, largest_x;
} ts_group_sizes;

ts_group_sizes ts_group_sizes_of(const ts_norm *norm, ts_piece *piece, int64_t group,
                                 const ts_moments *moments);

/* The worst-case error of h. */
static inline double ts_h_bound(const ts_moment_errors *e, double u, double a, double d) {
    return (e->Wm + 4 * u * (a + e->Wm)) * e->R + fabs(d) * e->Wr;
}

static inline ts_scale ts_scale_of_mean(const ts_moment_errors *e) {
    return (ts_scale){e->Vm, e->Wm, e->mean_abs_x, e->mean_edges};
}

/* The value that a parameter has for the element of x at this index. */
static inline double ts_norm_parameter(const ts_norm *norm, const ts_tensor *parameter,
                                       int64_t index, double absent) {
    return parameter
               ? ts_load(parameter->dtype, parameter->data, index / norm->repeat % norm->channels)
               : absent;
}

#endif
