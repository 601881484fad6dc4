/* layer_norm, rms_norm, group_norm and their backwards. Each normalises runs of x that are
 * consecutive in row-major order: the first two are group norms with one group, whose channels
 * hold one element each. */
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/unfused/normalise.h"

/* x is [samples, groups, channels, inner], and a line is its last two axes. */
typedef struct norm_shape {
    int64_t samples, groups, channels, inner;
    bool centred;
} norm_shape;

static norm_shape shape_of_rows(const ts_tensor *x, bool centred) {
    return (norm_shape){ts_axes_length(x, 0, x->rank - 1), 1, x->shape[x->rank - 1], 1, centred};
}

static norm_shape shape_of_groups(const ts_call *call, const ts_tensor *x) {
    int64_t groups = (int64_t)call->options[TS_NORM_GROUPS].value;
    int64_t channels = groups > 0 ? x->shape[1] / groups : 0;
    return (norm_shape){x->shape[0], groups, channels, ts_axes_length(x, 2, x->rank), true};
}

/* A weight or a bias for each element of a sample; `usual` where there is none. */
static const double *per_element(ts_work *work, norm_shape shape, const ts_tensor *parameter,
                                 double usual) {
    const double *given = parameter ? ts_work_read(work, parameter) : NULL;
    if (given && shape.inner == 1) {
        return given;
    }
    double *values = ts_work_take(work, shape.groups * shape.channels * shape.inner);
    for (int64_t c = 0; c < shape.groups * shape.channels; c++) {
        for (int64_t i = 0; i < shape.inner; i++) {
            values[c * shape.inner + i] = given ? given[c] : usual;
        }
    }
    return values;
}

static inline void normalise_loop(ts_arithmetic in, bool folds, double *restrict x, int64_t n,
                                  ts_statistics of, const double *weight, const double *bias) {
    if (folds) {
        for (int64_t i = 0; i < n; i++) {
            x[i] = folded(in, x[i], of, weight[i], bias[i]);
        }
        return;
    }
    for (int64_t i = 0; i < n; i++) {
        x[i] = normalised(in, x[i], of, weight[i], bias[i]);
    }
}

TS_VECTORISED(normalise, normalise_loop,
              (ts_arithmetic in, bool folds, double *x, int64_t n, ts_statistics of,
               const double *weight, const double *bias),
              (in, folds, x, n, of, weight, bias))

static void forward(ts_work *work, norm_shape shape) {
    const ts_tensor *inputs = work->call->inputs;
    const ts_tensor *outputs = work->call->outputs;
    int64_t lines = shape.samples * shape.groups;
    int64_t n = shape.channels * shape.inner;
    const double *weight = per_element(work, shape, &inputs[TS_NORM_WEIGHT], 1);
    const double *bias = per_element(work, shape, shape.centred ? &inputs[TS_NORM_BIAS] : NULL, 0);
    ts_dense xs = ts_work_input(work, &inputs[TS_NORM_X]);
    ts_dense ys = ts_work_output(work, &outputs[TS_NORM_Y]);
    double *x = ts_work_take(work, n);
    double *mean = ts_work_take(work, lines);
    double *rstd = ts_work_take(work, lines);
    for (int64_t line = 0; line < lines; line++) {
        int64_t first = line % shape.groups * n;
        ts_line_read(xs, line, n, x);
        ts_statistics of = ts_line_statistics(work, x, n, shape.centred);
        normalise(work->in, work->style->folded, x, n, of, weight + first, bias + first);
        ts_line_write(ys, line, n, x);
        mean[line] = of.mean;
        rstd[line] = of.rstd;
    }
    ts_work_finish(ys, &outputs[TS_NORM_Y]);
    if (shape.centred) {
        ts_work_write(work, &outputs[TS_NORM_MEAN], mean);
    }
    ts_work_write(work, &outputs[shape.centred ? TS_NORM_RSTD : TS_RMS_RSTD], rstd);
}

void ts_unfused_layer_norm(ts_work *work) {
    forward(work, shape_of_rows(&work->call->inputs[TS_NORM_X], true));
}

void ts_unfused_rms_norm(ts_work *work) {
    forward(work, shape_of_rows(&work->call->inputs[TS_NORM_X], false));
}

void ts_unfused_group_norm(ts_work *work) {
    forward(work, shape_of_groups(work->call, &work->call->inputs[TS_NORM_X]));
}

/* Turns x into h = (x - mean) rstd, and writes g = dy weight. */
static inline void prepare_loop(ts_arithmetic in, double *restrict x, double *restrict g,
                                const double *dy, const double *weight, int64_t n,
                                ts_statistics of) {
    for (int64_t i = 0; i < n; i++) {
        x[i] = standardised(in, x[i], of);
        g[i] = multiply(in, dy[i], weight[i]);
    }
}

TS_VECTORISED(prepare, prepare_loop,
              (ts_arithmetic in, double *x, double *g, const double *dy, const double *weight,
               int64_t n, ts_statistics of),
              (in, x, g, dy, weight, n, of))

/* Turns g into dx = ((g - h mean(g h)) - mean(g)) rstd. */
static inline void project_loop(ts_arithmetic in, double *restrict g, const double *h, int64_t n,
                                double mean_gh, double mean_g, double rstd) {
    for (int64_t i = 0; i < n; i++) {
        g[i] = multiply(in, subtract(in, multiply_add(in, -h[i], mean_gh, g[i]), mean_g), rstd);
    }
}

TS_VECTORISED(project, project_loop,
              (ts_arithmetic in, double *g, const double *h, int64_t n, double mean_gh,
               double mean_g, double rstd),
              (in, g, h, n, mean_gh, mean_g, rstd))

/* One channel's elements, from every sample. */
static void gather_channel(norm_shape shape, const double *values, int64_t channel, double *to) {
    int64_t sample_size = shape.groups * shape.channels * shape.inner;
    for (int64_t sample = 0; sample < shape.samples; sample++) {
        for (int64_t i = 0; i < shape.inner; i++) {
            *to++ = values[sample * sample_size + channel * shape.inner + i];
        }
    }
}

/* dweight = S dy h and dbias = S dy, over each channel. */
static void parameter_gradients(ts_work *work, norm_shape shape, const double *dy,
                                const double *h) {
    int64_t channels = shape.groups * shape.channels;
    int64_t n = shape.samples * shape.inner;
    double *channel_dy = ts_work_take(work, n);
    double *channel_h = ts_work_take(work, n);
    double *dweight = ts_work_take(work, channels);
    double *dbias = ts_work_take(work, channels);
    for (int64_t c = 0; c < channels; c++) {
        gather_channel(shape, dy, c, channel_dy);
        gather_channel(shape, h, c, channel_h);
        dweight[c] = work->steps->dot(work, channel_dy, channel_h, n);
        dbias[c] = work->steps->sum(work, channel_dy, n);
    }
    ts_work_write(work, &work->call->outputs[TS_NORMB_DWEIGHT], dweight);
    if (shape.centred) {
        ts_work_write(work, &work->call->outputs[TS_NORMB_DBIAS], dbias);
    }
}

static void backward(ts_work *work, norm_shape shape) {
    const ts_tensor *inputs = work->call->inputs;
    const ts_tensor *output = &work->call->outputs[TS_NORMB_DX];
    const ts_steps *steps = work->steps;
    ts_arithmetic in = work->in;
    int64_t n = shape.channels * shape.inner;
    const double *weight = per_element(work, shape, &inputs[TS_NORMB_WEIGHT], 1);
    const double *mean = shape.centred ? ts_work_read(work, &inputs[TS_NORMB_MEAN]) : NULL;
    const double *rstd = ts_work_read(work, &inputs[shape.centred ? TS_NORMB_RSTD : TS_RMSB_RSTD]);
    const double *dy = ts_work_read(work, &inputs[TS_NORMB_DY]);
    double *x = ts_work_read(work, &inputs[TS_NORMB_X]);
    ts_dense dxs = ts_work_output(work, output);
    double *g = ts_work_take(work, n);
    for (int64_t line = 0; line < shape.samples * shape.groups; line++) {
        double *h = x + line * n;
        ts_statistics of = rstd ? (ts_statistics){mean ? steps->kept(work, mean[line]) : 0,
                                                  steps->kept(work, rstd[line])}
                                : ts_line_statistics(work, h, n, shape.centred);
        prepare(in, h, g, dy + line * n, weight + line % shape.groups * n, n, of);
        double mean_gh = divide(in, steps->dot(work, g, h, n), (double)n);
        double mean_g = shape.centred ? divide(in, steps->sum(work, g, n), (double)n) : 0;
        project(in, g, h, n, mean_gh, mean_g, of.rstd);
        ts_line_write(dxs, line, n, g);
    }
    ts_work_finish(dxs, output);
    parameter_gradients(work, shape, dy, x);
}

void ts_unfused_layer_norm_backward(ts_work *work) {
    backward(work, shape_of_rows(&work->call->inputs[TS_NORMB_X], true));
}

void ts_unfused_rms_norm_backward(ts_work *work) {
    backward(work, shape_of_rows(&work->call->inputs[TS_NORMB_X], false));
}

void ts_unfused_group_norm_backward(ts_work *work) {
    backward(work, shape_of_groups(work->call, &work->call->inputs[TS_NORMB_X]));
}
