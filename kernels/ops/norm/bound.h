/* The error bounds of the norms. docs/bounds-norms.md derives equations (N1) to (N20), in the names
 * of reference.h. Wq is the worst-case error of a quantity q, and Vq is the variance of its error.
 * d is x - m, and a is |x| + |m|. */
#ifndef TS_KERNELS_OPS_NORM_BOUND_H
#define TS_KERNELS_OPS_NORM_BOUND_H

#include "kernels/ops/error_bound.h"
#include "kernels/ops/norm/reference.h"

/* The errors of one group's statistics, as a kernel goes on to use them. */
typedef struct ts_moment_errors {
    double Wm, Vm;
    double Wv, Vv;
    double Wr, Vr;
    double R; /* the largest r that the kernel can have */
    double mean_abs_x;
    unsigned mean_edges, var_edges;
    unsigned edges; /* for every result that depends on r */
} ts_moment_errors;

/* The formats that a kernel may round the statistics to: `early` before it uses them at all, and
 * the other two when it saves them for a backward op. */
typedef struct ts_moment_narrowing {
    ts_narrowing early, saved_mean, saved_rstd;
} ts_moment_narrowing;

ts_moment_narrowing ts_moment_narrowing_of(const ts_norm *norm, const ts_problem *problem,
                                           const ts_rounding *rounding);

ts_moment_errors ts_moment_errors_of(const ts_norm *norm, const ts_rounding *rounding,
                                     const ts_moment_narrowing *narrowing, ts_chunk *chunk,
                                     int64_t group, const ts_moments *moments);

/* The operands of some elements of x. A weight that is absent is 1, and a bias or a dy is 0. */
typedef struct ts_norm_elements {
    int count;
    const int64_t *indices;
    int64_t groups[TS_GATHER];
    double x[TS_GATHER], dy[TS_GATHER], w[TS_GATHER], b[TS_GATHER];
} ts_norm_elements;

/* Gathers the first elements of `rest` and removes them from it. Returns false if it is empty. */
bool ts_norm_elements_take(const ts_norm *norm, ts_wanted *rest, ts_norm_elements *elements);

enum {
    TS_H_ROUNDINGS = 4, /* x - m, times r, times the next factor, and the addition after that */
    TS_UNDERFLOWS = 4   /* each of those four operations can also underflow */
};

/* (N8) H, the worst-case error of h. */
static inline double ts_h_bound(const ts_moment_errors *e, double u, double a, double d) {
    return (e->Wm + TS_H_ROUNDINGS * u * (a + e->Wm)) * e->R + fabs(d) * e->Wr;
}

static inline ts_error_bound ts_bound_of_mean(const ts_moment_errors *e) {
    return (ts_error_bound){e->Vm, e->Wm, e->mean_abs_x, e->mean_edges};
}

#endif
