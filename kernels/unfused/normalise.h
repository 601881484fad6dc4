/* The formula that every norm ends in, for one element. */
#ifndef TS_KERNELS_UNFUSED_NORMALISE_H
#define TS_KERNELS_UNFUSED_NORMALISE_H

#include "kernels/unfused/ops.h"

/* h = (x - mean) rstd */
static inline double standardised(ts_arithmetic in, double x, ts_statistics of) {
    return multiply(in, subtract(in, x, of.mean), of.rstd);
}

/* h weight + bias */
static inline double normalised(ts_arithmetic in, double x, ts_statistics of, double weight,
                                double bias) {
    return multiply_add(in, standardised(in, x, of), weight, bias);
}

/* The same as x scale + (bias - mean scale), with scale = rstd weight. */
static inline double folded(ts_arithmetic in, double x, ts_statistics of, double weight,
                            double bias) {
    double scale = multiply(in, of.rstd, weight);
    return multiply_add(in, x, scale, multiply_add(in, -of.mean, scale, bias));
}

#endif
