/* The arithmetic that references are made of, on dense runs of doubles. It adds in a fixed order
 * and uses no libm, so every host and SIMD path gets the same bits. */
#ifndef TS_KERNELS_OPS_MATH_VECTOR_H
#define TS_KERNELS_OPS_MATH_VECTOR_H

#include "kernels/ops/math/exp_log.h"
#include "kernels/ops/math/ordered_sums.h"

#include <string.h>

enum {
    TS_RUN = 2048 /* doubles widened at a time: a few such runs stay in the nearest caches */
};

static inline void ts_run_clear(double *x, int64_t count) {
    memset(x, 0, (size_t)count * sizeof *x);
}

/* However long the run, no term of these sums meets more than 21 roundings. */
double ts_run_sum(const double *x, int64_t count);
double ts_run_sum_abs(const double *x, int64_t count);
double ts_run_dot(const double *x, const double *y, int64_t count);

/* Two such sums in one pass. With d = x - shift: of d and d^2, and of y and d y. */
ts_two_sums ts_run_moments_about(const double *x, double shift, int64_t count);
ts_two_sums ts_run_weighted_about(const double *x, double shift, const double *y, int64_t count);

/* These pass over NaNs. An empty run gives -inf and 0. */
double ts_run_max(const double *x, int64_t count);
double ts_run_max_abs(const double *x, int64_t count);

/* The largest finite magnitude. */
double ts_run_max_finite(const double *x, int64_t count);

bool ts_run_is_finite(const double *x, int64_t count);

/* Element by element. The result may be one of the operands. */
void ts_run_multiply(const double *x, const double *y, int64_t count, double *product);
void ts_run_add(const double *x, int64_t count, double *sum);

void ts_run_fill(double *x, int64_t count, double value);

/* y = (x - shift) factor. y may be x. */
void ts_run_affine(const double *x, double shift, double factor, int64_t count, double *y);

/* y = exp(x - shift), within 1.1 ulps of the exponential of the rounded difference. y may be x. */
void ts_run_exp(const double *x, double shift, int64_t count, double *y);

/* t = tanh(x / divisor), for a positive divisor, and slope = 1 - t^2. Each is within 5 ulps of that
 * of the rounded quotient, however near 0 it is. */
void ts_run_tanh(const double *x, double divisor, int64_t count, double *t, double *slope);

/* Within 2 ulps. */
double ts_log1p(double x);

#endif
