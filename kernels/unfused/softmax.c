/* softmax, log_softmax and softmax_backward, a row at a time. */
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/unfused/ops.h"

/* A NaN wins, so that a row of NaN is not taken for a row of -inf. */
double ts_step_maximum(ts_work *work, const double *x, int64_t n) {
    (void)work;
    double max = -INFINITY;
    bool has_nan = false;
    for (int64_t i = 0; i < n; i++) {
        max = x[i] > max ? x[i] : max;
        has_nan |= isnan(x[i]);
    }
    return has_nan ? NAN : max;
}

ts_normaliser ts_step_exponentials(ts_work *work, const double *x, double *e, int64_t n) {
    double max = work->steps->maximum(work, x, n);
    if (max == -INFINITY) {
        memset(e, 0, (size_t)n * sizeof *e);
        return (ts_normaliser){max, 0};
    }
    ts_exp_shifted(work, x, max, e, n);
    return (ts_normaliser){max, work->steps->sum(work, e, n)};
}

void ts_step_log_probabilities(ts_work *work, double *x, int64_t n, ts_normaliser row) {
    ts_arithmetic in = work->in;
    double log_total = ts_logarithm(in, row.total);
    for (int64_t i = 0; i < n; i++) {
        x[i] = subtract(in, subtract(in, x[i], row.max), log_total);
    }
}

static inline void divide_loop(ts_arithmetic in, double *x, double divisor, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        x[i] = divide(in, x[i], divisor);
    }
}

TS_VECTORISED(divide_each, divide_loop, (ts_arithmetic in, double *x, double divisor, int64_t n),
              (in, x, divisor, n))

void ts_divide_line(ts_arithmetic in, double *x, double divisor, int64_t n) {
    divide_each(in, x, divisor, n);
}

static void softmax_rows(ts_work *work, bool logarithmic) {
    const ts_tensor *input = &work->call->inputs[TS_ROW_X];
    const ts_tensor *output = &work->call->outputs[TS_ROW_Y];
    int64_t rows = ts_axes_length(input, 0, input->rank - 1);
    int64_t cols = input->shape[input->rank - 1];
    ts_dense xs = ts_work_input(work, input);
    ts_dense ys = ts_work_output(work, output);
    double *x = ts_work_take(work, cols);
    double *e = ts_work_take(work, cols);
    bool zeroes_empty_row =
        !logarithmic && work->call->options[TS_SOFTMAX_EMPTY_ROW].value == TS_EMPTY_ROW_ZERO;
    for (int64_t row = 0; row < rows; row++) {
        ts_line_read(xs, row, cols, x);
        ts_normaliser normaliser = work->steps->exponentials(work, x, e, cols);
        if (logarithmic) {
            work->steps->log_probabilities(work, x, cols, normaliser);
        } else if (!zeroes_empty_row || normaliser.total != 0) {
            ts_divide_line(work->in, e, normaliser.total, cols);
        }
        ts_line_write(ys, row, cols, logarithmic ? x : e);
    }
    ts_work_finish(ys, output);
}

void ts_unfused_softmax(ts_work *work) {
    softmax_rows(work, false);
}

void ts_unfused_log_softmax(ts_work *work) {
    softmax_rows(work, true);
}

/* dx = y (dy - S dy y) */
void ts_unfused_softmax_backward(ts_work *work) {
    const ts_tensor *input = &work->call->inputs[TS_SOFTMAXB_Y];
    const ts_tensor *output = &work->call->outputs[TS_SOFTMAXB_DX];
    ts_arithmetic in = work->in;
    int64_t rows = ts_axes_length(input, 0, input->rank - 1);
    int64_t cols = input->shape[input->rank - 1];
    ts_dense dys = ts_work_input(work, &work->call->inputs[TS_SOFTMAXB_DY]);
    ts_dense ys = ts_work_input(work, input);
    ts_dense dxs = ts_work_output(work, output);
    double *dy = ts_work_take(work, cols);
    double *y = ts_work_take(work, cols);
    for (int64_t row = 0; row < rows; row++) {
        ts_line_read(dys, row, cols, dy);
        ts_line_read(ys, row, cols, y);
        double dot = work->steps->dot(work, dy, y, cols);
        for (int64_t i = 0; i < cols; i++) {
            dy[i] = multiply(in, y[i], subtract(in, dy[i], dot));
        }
        ts_line_write(dxs, row, cols, dy);
    }
    ts_work_finish(dxs, output);
}
