/* The test for a bias. A narrow output that is truncated hides within the sigma of declared 16-bit
 * intermediates, but leans toward zero. Private to this folder. */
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

/* Adds ts_lean_of some elements, which come in rising order. */
void ts_bias_test_add(ts_bias_test *lean, const int64_t *indices, const double *leans, int count);

bool ts_bias_test_finds_bias(ts_bias_test *lean, const ts_tensor *tensor);

/* Whether the test could find a bias where the sum of all leans is at most this, in size. */
bool ts_bias_is_possible(const ts_rounding *rounding, const ts_tensor *tensor, double lean);

#endif
