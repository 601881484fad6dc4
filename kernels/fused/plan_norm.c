/* Plans for the four norms, both ways. They share their kernels, and differ in which elements of
 * x[n, c, ...] make up a row: a channel in batch norm, a sample's group of channels in group norm,
 * and a whole sample in layer and RMS norm. Weights always run along c. */
#include "kernels/fused/plan.h"

typedef enum norm_kind {
    BATCH,
    GROUP,
    LAYER,
    RMS
} norm_kind;

typedef struct norm {
    norm_kind kind;
    int64_t n, c, spatial;
    int64_t groups;
    int64_t rows, cols;
} norm;

static const ts_tensor absent = {0};

static norm describe(const ts_plan *plan, norm_kind kind, const ts_tensor *x) {
    norm it = {.kind = kind, .n = x->shape[0], .c = x->shape[1], .spatial = 1, .groups = 1};
    for (int axis = 2; axis < x->rank; axis++) {
        it.spatial *= x->shape[axis];
    }
    if (kind == GROUP) {
        it.groups = (int64_t)plan->call->options[TS_NORM_GROUPS].value;
    }
    it.rows = kind == BATCH ? it.c : it.n * it.groups;
    it.cols = (kind == BATCH ? it.n : it.c / ts_max(it.groups, 1)) * it.spatial;
    return it;
}

static bool is_training(const ts_plan *plan, norm_kind kind) {
    return kind != BATCH || plan->call->options[TS_NORM_TRAINING].value != 0;
}

/* The order [c, n, ...]. */
static ts_view by_channel(const ts_tensor *tensor) {
    ts_view view = ts_view_start(tensor);
    for (int axis = tensor->rank - 1; axis >= 2; axis--) {
        ts_view_add_axis(&view, tensor->shape[axis], tensor->strides[axis]);
    }
    ts_view_add_axis(&view, tensor->shape[0], tensor->strides[0]);
    ts_view_add_axis(&view, tensor->shape[1], tensor->strides[1]);
    return view;
}

static ts_view by_row(const norm *it, const ts_tensor *tensor) {
    return it->kind == BATCH ? by_channel(tensor) : ts_view_of(tensor);
}

/* A weight or a bias, repeated to match by_row(x). */
static ts_view stretched(const norm *it, const ts_tensor *parameter) {
    ts_view view = ts_view_start(parameter);
    ts_view_add_axis(&view, it->kind == BATCH ? it->cols : it->spatial, 0);
    ts_view_add_axis(&view, it->c, parameter->strides[0]);
    ts_view_add_axis(&view, it->kind == BATCH ? 1 : it->n, 0);
    return view;
}

/* Group norm's statistic [n, groups], repeated to match by_channel(x). */
static ts_view stretched_statistic(const norm *it, const ts_tensor *statistic) {
    ts_view view = ts_view_start(statistic);
    ts_view_add_axis(&view, it->spatial, 0);
    ts_view_add_axis(&view, it->n, statistic->strides[0]);
    ts_view_add_axis(&view, it->c / ts_max(it->groups, 1), 0);
    ts_view_add_axis(&view, it->groups, statistic->strides[1]);
    return view;
}

/* The parameters that make the forward kernel compute the statistics, and nothing else. */
static ts_norm_parameters statistics_only(const ts_plan *plan, const norm *it, const ts_tensor *x,
                                          const ts_tensor *mean, const ts_tensor *rstd) {
    return (ts_norm_parameters){
        .cols = it->cols,
        .eps = plan->call->options[TS_NORM_EPS].value,
        .centred = it->kind != RMS,
        .x = by_row(it, x),
        .mean = ts_view_of(mean),
        .rstd = ts_view_of(rstd),
    };
}

static void plan_forward(ts_plan *plan, norm_kind kind) {
    const ts_tensor *in = plan->inputs;
    const ts_tensor *out = plan->outputs;
    norm it = describe(plan, kind, &in[TS_NORM_X]);
    const ts_tensor *mean = kind == RMS ? &absent : &out[TS_NORM_MEAN];
    const ts_tensor *rstd = kind == RMS ? &out[TS_RMS_RSTD] : &out[TS_NORM_RSTD];
    ts_norm_parameters p = statistics_only(plan, &it, &in[TS_NORM_X], mean, rstd);
    p.weight = stretched(&it, &in[TS_NORM_WEIGHT]);
    p.bias = stretched(&it, kind == RMS ? &absent : &in[TS_NORM_BIAS]);
    p.y = by_row(&it, &out[TS_NORM_Y]);
    if (!is_training(plan, kind)) {
        p.running_mean = ts_view_of(&in[TS_NORM_RUNNING_MEAN]);
        p.running_var = ts_view_of(&in[TS_NORM_RUNNING_VAR]);
        if (!p.running_mean.present || !p.running_var.present) {
            plan->status =
                ts_call_end(plan->call, TS_DECLINED, "eval mode needs the running statistics");
        }
    }
    ts_plan_launch(plan, TS_KERNEL_norm, it.rows, ts_threads_for(it.cols), &p);
}

/* Makes whichever saved statistics are absent, as the forward kernel would have. */
static void recompute(ts_plan *plan, const norm *it, ts_tensor *mean, ts_tensor *rstd) {
    bool needs_mean = !mean->present && it->kind != RMS;
    bool needs_rstd = !rstd->present;
    if (!needs_mean && !needs_rstd) {
        return;
    }
    int64_t shape[] = {it->kind == BATCH ? it->c : it->n, it->groups};
    if (needs_mean) {
        *mean = ts_plan_temporary(plan, ts_plan_real(plan), 2, shape);
    }
    if (needs_rstd) {
        *rstd = ts_plan_temporary(plan, ts_plan_real(plan), 2, shape);
    }
    ts_norm_parameters p =
        statistics_only(plan, it, &plan->inputs[TS_NORMB_X], needs_mean ? mean : &absent,
                        needs_rstd ? rstd : &absent);
    ts_plan_launch(plan, TS_KERNEL_norm, it->rows, ts_threads_for(it->cols), &p);
}

static void plan_shared_weights(ts_plan *plan, const norm *it, const ts_tensor *mean,
                                const ts_tensor *rstd) {
    const ts_tensor *dy = &plan->inputs[TS_NORMB_DY];
    const ts_tensor *x = &plan->inputs[TS_NORMB_X];
    ts_view dweight = ts_view_of(&plan->outputs[TS_NORMB_DWEIGHT]);
    ts_view dbias = ts_view_of(it->kind == RMS ? &absent : &plan->outputs[TS_NORMB_DBIAS]);
    ts_gradient_parameters p = {.dweight = dweight, .dbias = dbias};
    if (it->kind == GROUP) {
        p.rows = it->c;
        p.cols = it->n * it->spatial;
        p.dy = by_channel(dy);
        p.x = by_channel(x);
        p.mean = stretched_statistic(it, mean);
        p.rstd = stretched_statistic(it, rstd);
        ts_plan_launch(plan, TS_KERNEL_channel_gradients, p.rows, ts_threads_for(p.cols), &p);
    } else {
        p.rows = it->rows;
        p.cols = it->cols;
        p.dy = ts_view_of(dy);
        p.x = ts_view_of(x);
        p.mean = ts_view_of(mean);
        p.rstd = ts_view_of(rstd);
        int threads = ts_threads_for(p.cols);
        ts_plan_launch(plan, TS_KERNEL_column_gradients, ts_pieces(p.cols, threads), threads, &p);
    }
}

static void plan_backward(ts_plan *plan, norm_kind kind) {
    const ts_tensor *in = plan->inputs;
    const ts_tensor *out = plan->outputs;
    const ts_tensor *weight = &in[TS_NORMB_WEIGHT];
    norm it = describe(plan, kind, &in[TS_NORMB_X]);
    ts_tensor mean = kind == RMS ? absent : in[TS_NORMB_MEAN];
    ts_tensor rstd = kind == RMS ? in[TS_RMSB_RSTD] : in[TS_NORMB_RSTD];
    recompute(plan, &it, &mean, &rstd);
    ts_norm_backward_parameters p = {
        .cols = it.cols,
        .training = is_training(plan, kind),
        .weight_by_row = kind == BATCH,
        .dy = by_row(&it, &in[TS_NORMB_DY]),
        .x = by_row(&it, &in[TS_NORMB_X]),
        .weight = kind == BATCH ? ts_view_of(weight) : stretched(&it, weight),
        .mean = ts_view_of(&mean),
        .rstd = ts_view_of(&rstd),
        .dx = by_row(&it, &out[TS_NORMB_DX]),
        .dweight = ts_view_of(kind == BATCH ? &out[TS_NORMB_DWEIGHT] : &absent),
        .dbias = ts_view_of(kind == BATCH ? &out[TS_NORMB_DBIAS] : &absent),
    };
    ts_plan_launch(plan, TS_KERNEL_norm_backward, it.rows, ts_threads_for(it.cols), &p);
    if (kind != BATCH) {
        plan_shared_weights(plan, &it, &mean, &rstd);
    }
}

void ts_plan_batch_norm(ts_plan *plan) {
    plan_forward(plan, BATCH);
}

void ts_plan_group_norm(ts_plan *plan) {
    plan_forward(plan, GROUP);
}

void ts_plan_layer_norm(ts_plan *plan) {
    plan_forward(plan, LAYER);
}

void ts_plan_rms_norm(ts_plan *plan) {
    plan_forward(plan, RMS);
}

void ts_plan_batch_norm_backward(ts_plan *plan) {
    plan_backward(plan, BATCH);
}

void ts_plan_group_norm_backward(ts_plan *plan) {
    plan_backward(plan, GROUP);
}

void ts_plan_layer_norm_backward(ts_plan *plan) {
    plan_backward(plan, LAYER);
}

void ts_plan_rms_norm_backward(ts_plan *plan) {
    plan_backward(plan, RMS);
}
