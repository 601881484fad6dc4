/* The norms. oneDNN saves a variance where the ops have rstd = 1 / sqrt(variance + eps), so this
 * file converts between the two, in fp64. */
#include "core/op_operands.h"
#include "kernels/onednn/module/norm_plan.h"

#include <math.h>

static void run_forward(ts_dnnl_job *job, const ts_dnnl_norm *norm, const ts_tensor *y) {
    dnnl_primitive_desc_t plan = ts_dnnl_plan_norm(job, norm, y);
    ts_dnnl_bind(job, DNNL_ARG_SRC, norm->x);
    ts_dnnl_bind(job, DNNL_ARG_SCALE, &norm->weight);
    ts_dnnl_bind(job, DNNL_ARG_SHIFT, &norm->bias);
    ts_dnnl_bind(job, DNNL_ARG_MEAN, &norm->mean);
    ts_dnnl_bind(job, DNNL_ARG_VARIANCE, &norm->variance);
    ts_dnnl_bind(job, DNNL_ARG_DST, y);
    ts_dnnl_execute(job, plan);
}

static ts_dnnl_norm start_norm(ts_dnnl_job *job, ts_dnnl_norm_kind kind, const ts_tensor *x,
                               const ts_tensor *weight) {
    bool frozen = kind == TS_DNNL_BATCH && job->options[TS_NORM_TRAINING].value == 0;
    return (ts_dnnl_norm){kind, x, ts_dnnl_widen(job, weight),
                          .eps = (float)job->options[TS_NORM_EPS].value, .frozen = frozen};
}

static void make_room_for_statistics(ts_dnnl_job *job, ts_dnnl_norm *norm, const ts_tensor *like) {
    norm->mean = ts_dnnl_f32_like(job, like);
    norm->variance = ts_dnnl_f32_like(job, like);
    norm->mean.present = norm->kind != TS_DNNL_RMS;
    norm->variance.present = 1;
}

static void forward(ts_dnnl_job *job, ts_dnnl_norm_kind kind) {
    const ts_tensor *in = job->inputs;
    const ts_tensor *rstd = &job->outputs[kind == TS_DNNL_RMS ? TS_RMS_RSTD : TS_NORM_RSTD];
    ts_dnnl_norm norm = start_norm(job, kind, &in[TS_NORM_X], &in[TS_NORM_WEIGHT]);
    if (kind != TS_DNNL_RMS) {
        norm.bias = ts_dnnl_widen(job, &in[TS_NORM_BIAS]);
    }
    if (norm.frozen) {
        norm.mean = ts_dnnl_widen(job, &in[TS_NORM_RUNNING_MEAN]);
        norm.variance = ts_dnnl_widen(job, &in[TS_NORM_RUNNING_VAR]);
    } else {
        make_room_for_statistics(job, &norm, rstd);
    }
    run_forward(job, &norm, &job->outputs[TS_NORM_Y]);
    if (norm.frozen || job->status != dnnl_success) {
        return;
    }
    if (norm.mean.present) {
        ts_dnnl_assign(&job->outputs[TS_NORM_MEAN], &norm.mean);
    }
    for (int64_t i = 0; i < ts_tensor_count(rstd); i++) {
        ts_tensor_set(rstd, i, 1 / sqrt(ts_tensor_get(&norm.variance, i) + norm.eps));
    }
}

/* With no eps, a variance of 1 / rstd^2 gives rstd back to a rounding or two. */
static void take_statistics(ts_dnnl_job *job, ts_dnnl_norm *norm, const ts_tensor *rstd) {
    ts_dnnl_need(job, rstd->dtype != TS_F64, "f64");
    if (norm->mean.present) {
        norm->mean = ts_dnnl_widen(job, &job->inputs[TS_NORMB_MEAN]);
    }
    for (int64_t i = 0; i < ts_tensor_count(rstd); i++) {
        double r = ts_tensor_get(rstd, i);
        double variance = 1 / (r * r);
        ts_dnnl_need(job, !isfinite(variance) || variance == 0 || isnormal((float)variance),
                     "a variance outside f32's range");
        ts_tensor_set(&norm->variance, i, variance);
    }
    norm->eps = 0;
}

static void backward(ts_dnnl_job *job, ts_dnnl_norm_kind kind) {
    const ts_tensor *in = job->inputs;
    const ts_tensor *rstd = &in[kind == TS_DNNL_RMS ? TS_RMSB_RSTD : TS_NORMB_RSTD];
    const ts_tensor *dx = &job->outputs[TS_NORMB_DX];
    ts_dnnl_norm norm = start_norm(job, kind, &in[TS_NORMB_X], &in[TS_NORMB_WEIGHT]);
    make_room_for_statistics(job, &norm, rstd);
    if (rstd->present) {
        take_statistics(job, &norm, rstd);
    } else {
        run_forward(job, &norm, dx); /* dx lends its room to a y that nobody reads */
    }
    ts_tensor dweight = ts_dnnl_f32_like(job, &norm.weight);
    norm.bias = ts_dnnl_f32_like(job, &norm.weight); /* its gradient */
    norm.bias.present &= kind != TS_DNNL_RMS;

    dnnl_primitive_desc_t plan = ts_dnnl_plan_norm_backward(job, &norm, &in[TS_NORMB_DY], dx);
    ts_dnnl_bind(job, DNNL_ARG_DIFF_DST, &in[TS_NORMB_DY]);
    ts_dnnl_bind(job, DNNL_ARG_SRC, norm.x);
    ts_dnnl_bind(job, DNNL_ARG_SCALE, &norm.weight);
    if (!TS_DNNL_SINCE(3, 0)) {
        ts_dnnl_bind(job, DNNL_ARG_SHIFT, &norm.weight); /* demanded, but never read */
    }
    ts_dnnl_bind(job, DNNL_ARG_MEAN, &norm.mean);
    ts_dnnl_bind(job, DNNL_ARG_VARIANCE, &norm.variance);
    ts_dnnl_bind(job, DNNL_ARG_DIFF_SRC, dx);
    ts_dnnl_bind(job, DNNL_ARG_DIFF_SCALE, &dweight);
    ts_dnnl_bind(job, DNNL_ARG_DIFF_SHIFT, &norm.bias);
    ts_dnnl_execute(job, plan);

    job->outputs[TS_NORMB_DWEIGHT].present &= dweight.present;
    ts_dnnl_assign(&job->outputs[TS_NORMB_DWEIGHT], &dweight);
    if (kind != TS_DNNL_RMS) {
        job->outputs[TS_NORMB_DBIAS].present &= norm.bias.present;
        ts_dnnl_assign(&job->outputs[TS_NORMB_DBIAS], &norm.bias);
    }
}

void ts_dnnl_batch_norm(ts_dnnl_job *job) {
    forward(job, TS_DNNL_BATCH);
}

void ts_dnnl_batch_norm_backward(ts_dnnl_job *job) {
    backward(job, TS_DNNL_BATCH);
}

void ts_dnnl_layer_norm(ts_dnnl_job *job) {
    forward(job, TS_DNNL_LAYER);
}

void ts_dnnl_layer_norm_backward(ts_dnnl_job *job) {
    backward(job, TS_DNNL_LAYER);
}

void ts_dnnl_group_norm(ts_dnnl_job *job) {
    forward(job, TS_DNNL_GROUP);
}

void ts_dnnl_group_norm_backward(ts_dnnl_job *job) {
    backward(job, TS_DNNL_GROUP);
}

void ts_dnnl_rms_norm(ts_dnnl_job *job) {
    forward(job, TS_DNNL_RMS);
}

void ts_dnnl_rms_norm_backward(ts_dnnl_job *job) {
    backward(job, TS_DNNL_RMS);
}
