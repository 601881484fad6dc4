#include "analysis/measure/bias_test.h"

/* A bias is clear when the mean signed error is this share of its scale, and this many standard
 * errors from zero. A row's elements share roundings, so the rows are the independent samples. */
static const double bias_share = 0.25;
static const double bias_t = 6;
enum {
    BIAS_ELEMENTS = 256,
    BIAS_ROWS = 16
};

/* Any output of an accumulator that truncates to few bits leans, and may. */
ts_bias_test ts_bias_test_start(const ts_rounding *rounding, const ts_tensor *tensor) {
    int64_t count = ts_tensor_count(tensor);
    bool leans_anyway =
        rounding->cut > 0 || (rounding->truncating && rounding->u_product > 0x1p-20);
    if (leans_anyway || ts_formats[tensor->dtype].size > 2 || count < BIAS_ELEMENTS) {
        return (ts_bias_test){0};
    }
    int64_t row_length = tensor->shape[tensor->rank - 1];
    return (ts_bias_test){.row_length = count / row_length >= BIAS_ROWS ? row_length : 0};
}

static void end_row(ts_bias_test *lean) {
    lean->sum += lean->row_sum;
    lean->sum_of_squares += ts_square(lean->row_sum);
    lean->row_sum = 0;
}

void ts_bias_test_add(ts_bias_test *lean, const int64_t *indices, const double *leans, int count) {
    ts_bias_test l = *lean;
    for (int i = 0; l.row_length > 0 && i < count; i++) {
        if (indices[i] >= l.row_end) {
            end_row(&l);
            l.row_end = (indices[i] / l.row_length + 1) * l.row_length;
        }
        l.row_sum += leans[i];
    }
    *lean = l;
}

bool ts_bias_test_finds_bias(ts_bias_test *lean, const ts_tensor *tensor) {
    if (lean->row_length == 0) {
        return false;
    }
    end_row(lean);
    double rows = (double)ts_tensor_count(tensor) / (double)lean->row_length;
    double mean = lean->sum / rows;
    double variance_of_mean = (lean->sum_of_squares / rows - mean * mean) / (rows - 1);
    return fabs(mean) > bias_share * (double)lean->row_length &&
           mean * mean > ts_square(bias_t) * variance_of_mean;
}

bool ts_bias_is_possible(const ts_rounding *rounding, const ts_tensor *tensor, double lean) {
    return ts_bias_test_start(rounding, tensor).row_length > 0 &&
           lean > bias_share * (double)ts_tensor_count(tensor);
}
