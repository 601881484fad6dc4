/* A row of logits, as softmax, log_softmax and cross_entropy all see it. With z = x - max:
 *
 *     softmax = exp(z) / S exp(z)      log_softmax = z - log S exp(z)
 *
 * A row that has a NaN or +inf, or nothing but -inf, is all NaN, as in PyTorch.
 * docs/bounds-softmax.md derives the error bounds, (S1) to (S13). */
#ifndef TS_KERNELS_OPS_SOFTMAX_LOGITS_H
#define TS_KERNELS_OPS_SOFTMAX_LOGITS_H

#include "kernels/ops/error_bound.h"

/* Writes z for one row of the matrix x, and returns max. */
double ts_logits_load(const ts_tensor *x, int64_t row, int64_t cols, double *z);

/* Writes the softmax. p may be x, and x may be z, whose max is 0. */
void ts_logits_softmax(const double *x, double max, int64_t cols, double *p);

/* log S exp(z), to full relative precision even where one logit is all of the sum. */
double ts_logits_log_sum(const double *z, int64_t cols, double *work);

enum {
    /* The roundings in an exponent, each relative to its size: reading x, subtracting max, and the
     * constant and the product of a change of base. A log-probability has as many. */
    TS_EXPONENT_ROUNDINGS = 4
};

/* The errors that all of a row's results share. */
typedef struct ts_logit_errors {
    double L, V;   /* the bound and the variance of log S exp(z) */
    double loaded; /* lambda: what any z loses when x is read into narrower arithmetic */
    double mu;     /* (S13) what a log-probability may lose besides, if it is formed as x - lse */
    unsigned edges;
} ts_logit_errors;

/* Also writes z. `work` is scratch space for one row. */
ts_logit_errors ts_logit_errors_of(const ts_rounding *rounding, const ts_tensor *x, int64_t row,
                                   int64_t cols, double *z, double *work);

/* (S4) The bound on the error of y = z - log S exp(z), or of a weighted mean of such y. */
static inline double ts_log_p_bound(double u, const ts_logit_errors *e, double y) {
    return e->L + e->loaded + TS_EXPONENT_ROUNDINGS * u * fabs(y);
}

#endif
