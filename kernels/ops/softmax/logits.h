/* A row of logits, as softmax, log_softmax and cross_entropy all see it. With z = x - max:
 *
 *     softmax = exp(z) / S exp(z)      log_softmax = z - log S exp(z)
 *
 * A row that has a NaN or +inf, or nothing but -inf, is all NaN, as in PyTorch. */
#ifndef TS_KERNELS_OPS_SOFTMAX_LOGITS_H
#define TS_KERNELS_OPS_SOFTMAX_LOGITS_H

#include "kernels/ops/error_bound.h"

/* Writes z for one row of the matrix x, and returns max. */
double ts_logits_load(const ts_tensor *x, int64_t row, int64_t cols, double *z);

/* Writes the softmax. p may be x, and x may be z, whose max is 0. */
void ts_logits_softmax(const double *x, double max, int64_t cols, double *p);

/* log S exp(z), to full relative precision even where one logit is all of the sum. */
double ts_logits_log_sum(const double *z, int64_t cols, double *work);

/* The errors that all of a row's results share. */
typedef struct ts_logit_errors {
    double L, V;   /* the bound and the variance of log S exp(z) */
    double loaded; /* the error of any z, where the arithmetic is narrower than x */
    unsigned edges;
} ts_logit_errors;

/* Also writes z. */
ts_logit_errors ts_logit_errors_of(const ts_rounding *rounding, const ts_tensor *x, int64_t row,
                                   int64_t cols, double *z, double *work);

#endif
