/* batch_norm and its backward, a channel at a time. */
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/unfused/normalise.h"

/* [n, c, ...] seen as [c, n, ...], so that each channel is one line. */
static ts_tensor channels_first(const ts_tensor *tensor) {
    ts_tensor view = *tensor;
    for (int axis = 0; axis < 2; axis++) {
        view.shape[axis] = tensor->shape[1 - axis];
        view.strides[axis] = tensor->strides[1 - axis];
    }
    return view;
}

static inline void normalise_loop(ts_arithmetic in, bool folds, double *x, int64_t n,
                                  ts_statistics of, double weight, double bias) {
    if (folds) {
        for (int64_t i = 0; i < n; i++) {
            x[i] = folded(in, x[i], of, weight, bias);
        }
        return;
    }
    for (int64_t i = 0; i < n; i++) {
        x[i] = normalised(in, x[i], of, weight, bias);
    }
}

TS_VECTORISED(normalise, normalise_loop,
              (ts_arithmetic in, bool folds, double *x, int64_t n, ts_statistics of, double weight,
               double bias),
              (in, folds, x, n, of, weight, bias))

static ts_statistics running_statistics(ts_work *work, double mean, double variance) {
    const ts_steps *steps = work->steps;
    double rstd = steps->rstd(work, variance, work->call->options[TS_NORM_EPS].value);
    return (ts_statistics){steps->kept(work, mean), steps->kept(work, rstd)};
}

void ts_unfused_batch_norm(ts_work *work) {
    const ts_call *call = work->call;
    ts_tensor input = channels_first(&call->inputs[TS_NORM_X]);
    ts_tensor output = channels_first(&call->outputs[TS_NORM_Y]);
    int64_t channels = input.shape[0];
    int64_t n = ts_axes_length(&input, 1, input.rank);
    const double *weight = ts_work_read(work, &call->inputs[TS_NORM_WEIGHT]);
    const double *bias = ts_work_read(work, &call->inputs[TS_NORM_BIAS]);
    const double *running_mean = ts_work_read(work, &call->inputs[TS_NORM_RUNNING_MEAN]);
    const double *running_var = ts_work_read(work, &call->inputs[TS_NORM_RUNNING_VAR]);
    bool eval = call->options[TS_NORM_TRAINING].value == 0 && running_mean && running_var;
    ts_dense xs = ts_work_input(work, &input);
    ts_dense ys = ts_work_output(work, &output);
    double *line = ts_work_take(work, n + 2 * channels);
    double *mean = line + n;
    double *rstd = mean + channels;
    for (int64_t c = 0; c < channels; c++) {
        ts_line_read(xs, c, n, line);
        ts_statistics of = eval ? running_statistics(work, running_mean[c], running_var[c])
                                : ts_line_statistics(work, line, n, true);
        normalise(work->in, work->style->folded, line, n, of, weight ? weight[c] : 1,
                  bias ? bias[c] : 0);
        ts_line_write(ys, c, n, line);
        mean[c] = of.mean;
        rstd[c] = of.rstd;
    }
    ts_work_finish(ys, &output);
    ts_work_write(work, &call->outputs[TS_NORM_MEAN], mean);
    ts_work_write(work, &call->outputs[TS_NORM_RSTD], rstd);
}

static inline void centre_loop(ts_arithmetic in, double *x, int64_t n, double mean) {
    for (int64_t i = 0; i < n; i++) {
        x[i] = subtract(in, x[i], mean);
    }
}

TS_VECTORISED(centre, centre_loop, (ts_arithmetic in, double *x, int64_t n, double mean),
              (in, x, n, mean))

/* With xc = x - mean: gm = S dy / n, k = rstd^2 S dy xc / n, and gs = rstd weight. */
typedef struct projection {
    double gm, k, gs;
} projection;

/* Turns dy into dx. An FMA can absorb the product only into the last subtraction, so it takes gm
 * first. */
static inline void project_loop(ts_arithmetic in, double *restrict dy, const double *xc, int64_t n,
                                projection by) {
    for (int64_t i = 0; i < n; i++) {
        double rest = in.fma ? multiply_add(in, -xc[i], by.k, subtract(in, dy[i], by.gm))
                             : subtract(in, multiply_add(in, -xc[i], by.k, dy[i]), by.gm);
        dy[i] = multiply(in, rest, by.gs);
    }
}

TS_VECTORISED(project, project_loop,
              (ts_arithmetic in, double *dy, const double *xc, int64_t n, projection by),
              (in, dy, xc, n, by))

typedef struct gradients {
    double dweight, dbias;
} gradients;

/* Turns dy into dx, and spoils x. */
static gradients channel_backward(ts_work *work, double *dy, double *x, int64_t n, ts_statistics of,
                                  double weight) {
    ts_arithmetic in = work->in;
    centre(in, x, n, of.mean);
    double sum = work->steps->sum(work, dy, n);
    double dot = work->steps->dot(work, dy, x, n);
    double gs = multiply(in, of.rstd, weight);
    if (work->call->options[TS_NORM_TRAINING].value != 0) {
        double k = multiply(in, divide(in, dot, (double)n), multiply(in, of.rstd, of.rstd));
        project(in, dy, x, n, (projection){divide(in, sum, (double)n), k, gs});
    } else {
        for (int64_t i = 0; i < n; i++) {
            dy[i] = multiply(in, dy[i], gs);
        }
    }
    return (gradients){n > 0 ? multiply(in, dot, of.rstd) : 0, sum};
}

void ts_unfused_batch_norm_backward(ts_work *work) {
    const ts_call *call = work->call;
    ts_tensor upstream = channels_first(&call->inputs[TS_NORMB_DY]);
    ts_tensor input = channels_first(&call->inputs[TS_NORMB_X]);
    ts_tensor output = channels_first(&call->outputs[TS_NORMB_DX]);
    int64_t channels = input.shape[0];
    int64_t n = ts_axes_length(&input, 1, input.rank);
    const double *weight = ts_work_read(work, &call->inputs[TS_NORMB_WEIGHT]);
    const double *mean = ts_work_read(work, &call->inputs[TS_NORMB_MEAN]);
    const double *rstd = ts_work_read(work, &call->inputs[TS_NORMB_RSTD]);
    ts_dense dys = ts_work_input(work, &upstream);
    ts_dense xs = ts_work_input(work, &input);
    ts_dense dxs = ts_work_output(work, &output);
    double *dy = ts_work_take(work, 2 * n + 2 * channels);
    double *x = dy + n;
    double *dweight = x + n;
    double *dbias = dweight + channels;
    for (int64_t c = 0; c < channels; c++) {
        ts_line_read(dys, c, n, dy);
        ts_line_read(xs, c, n, x);
        ts_statistics of = mean && rstd ? (ts_statistics){work->steps->kept(work, mean[c]),
                                                          work->steps->kept(work, rstd[c])}
                                        : ts_line_statistics(work, x, n, true);
        gradients of_channel = channel_backward(work, dy, x, n, of, weight ? weight[c] : 1);
        ts_line_write(dxs, c, n, dy);
        dweight[c] = of_channel.dweight;
        dbias[c] = of_channel.dbias;
    }
    ts_work_finish(dxs, &output);
    ts_work_write(work, &call->outputs[TS_NORMB_DWEIGHT], dweight);
    ts_work_write(work, &call->outputs[TS_NORMB_DBIAS], dbias);
}
