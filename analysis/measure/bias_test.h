/* The test for a bias. A narrow output that is truncated hides within the sigma of declared 16-bit
 * intermediates, but leans toward zero. Private to verdict.c. */
#ifndef TS_ANALYSIS_MEASURE_BIAS_TEST_H
#define TS_ANALYSIS_MEASURE_BIAS_TEST_H

#include "kernels/ops/error_bound.h"

typedef struct ts_bias_test {
    int64_t row_length; /* 0 for an output that is not tested */
    int64_t row_end;
    double row_sum;
    double sum, sum_of_squares; /* of the rows' sums */
} ts_bias_test;

ts_bias_test ts_bias_test_start(const ts_rounding *rounding, const ts_tensor *tensor);

/* An element's error away from zero, over its scale; 0 where it says nothing. The error is from the
 * correctly rounded reference, so elements that are not listed as inexact add 0. Adding a number
 * whose own ulp is the format's does that rounding. */
static inline double ts_bias_test_of(double actual, double reference, double ulp, double excess,
                                     double sigma) {
    double error = actual - ((reference + ulp * 0x1.8p52) - ulp * 0x1.8p52);
    double outward = copysign(1, reference) * error / (sigma + ulp / 4);
    return (fabs(outward) < INFINITY) & (excess > 0) ? outward : 0;
}

/* Adds those of some elements, which come in rising order. */
void ts_bias_test_add(ts_bias_test *lean, const int64_t *indices, const double *leans, int count);

bool ts_bias_test_finds_bias(ts_bias_test *lean, const ts_tensor *tensor);

#endif
