/* Plans for the ops on [rows, cols] that need a block for each row. */
#include "kernels/fused/plan.h"

#include <math.h>

static void launch_rows(ts_plan *plan, ts_fused_kernel kernel, const void *parameters) {
    const int64_t *shape = plan->inputs[0].shape;
    ts_plan_launch(plan, kernel, shape[0], ts_threads_for(shape[1]), parameters);
}

static void plan_x_to_y(ts_plan *plan, ts_fused_kernel kernel) {
    const ts_tensor *x = &plan->inputs[TS_ROW_X];
    ts_row_parameters p = {x->shape[1], ts_view_of(x), ts_view_of(&plan->outputs[TS_ROW_Y])};
    p.zeroes_empty_row = kernel == TS_KERNEL_softmax &&
                         plan->call->options[TS_SOFTMAX_EMPTY_ROW].value == TS_EMPTY_ROW_ZERO;
    launch_rows(plan, kernel, &p);
}

void ts_plan_sum(ts_plan *plan) {
    plan_x_to_y(plan, TS_KERNEL_sum);
}

void ts_plan_softmax(ts_plan *plan) {
    plan_x_to_y(plan, TS_KERNEL_softmax);
}

void ts_plan_log_softmax(ts_plan *plan) {
    plan_x_to_y(plan, TS_KERNEL_log_softmax);
}

void ts_plan_softmax_backward(ts_plan *plan) {
    ts_softmax_backward_parameters p = {
        .cols = plan->inputs[TS_SOFTMAXB_Y].shape[1],
        .dy = ts_view_of(&plan->inputs[TS_SOFTMAXB_DY]),
        .y = ts_view_of(&plan->inputs[TS_SOFTMAXB_Y]),
        .dx = ts_view_of(&plan->outputs[TS_SOFTMAXB_DX]),
    };
    launch_rows(plan, TS_KERNEL_softmax_backward, &p);
}

void ts_plan_var_mean(ts_plan *plan) {
    const ts_tensor *x = &plan->inputs[TS_ROW_X];
    double correction = plan->call->options[TS_VAR_MEAN_CORRECTION].value;
    ts_var_mean_parameters p = {
        .cols = x->shape[1],
        .divisor = fmax((double)x->shape[1] - correction, 0),
        .x = ts_view_of(x),
        .var = ts_view_of(&plan->outputs[TS_VAR_MEAN_VAR]),
        .mean = ts_view_of(&plan->outputs[TS_VAR_MEAN_MEAN]),
    };
    launch_rows(plan, TS_KERNEL_var_mean, &p);
}

static ts_view temporary_by_row(ts_plan *plan, int64_t rows) {
    ts_tensor tensor = ts_plan_temporary(plan, ts_plan_real(plan), 1, &rows);
    return ts_view_of(&tensor);
}

static int64_t ignore_index_of(const ts_option *options) {
    return (int64_t)fmax(-0x1p62, fmin(options[TS_XENT_IGNORE_INDEX].value, 0x1p62));
}

void ts_plan_cross_entropy(ts_plan *plan) {
    const ts_option *options = plan->call->options;
    const ts_tensor *x = &plan->inputs[TS_XENT_X];
    int64_t rows = x->shape[0];
    int reduction = (int)options[TS_XENT_REDUCTION].value;
    ts_view loss = ts_view_of(&plan->outputs[TS_XENT_LOSS]);
    ts_cross_entropy_parameters p = {
        .cols = x->shape[1],
        .ignore_index = ignore_index_of(options),
        .smoothing = options[TS_XENT_LABEL_SMOOTHING].value,
        .x = ts_view_of(x),
        .target = ts_view_of(&plan->inputs[TS_XENT_TARGET]),
        .losses = reduction == TS_REDUCTION_NONE ? loss : temporary_by_row(plan, rows),
    };
    if (reduction == TS_REDUCTION_MEAN) {
        p.counted = temporary_by_row(plan, rows);
    }
    launch_rows(plan, TS_KERNEL_cross_entropy, &p);
    if (reduction != TS_REDUCTION_NONE) {
        ts_total_loss_parameters total = {rows, p.losses, p.counted, loss};
        ts_plan_launch(plan, TS_KERNEL_total_loss, 1, ts_threads_for(rows), &total);
    }
}

void ts_plan_cross_entropy_backward(ts_plan *plan) {
    const ts_option *options = plan->call->options;
    const ts_tensor *x = &plan->inputs[TS_XENT_X];
    const ts_tensor *dloss = &plan->inputs[TS_XENTB_DLOSS];
    ts_loss_gradient_parameters p = {
        .rows = x->shape[0],
        .cols = x->shape[1],
        .ignore_index = ignore_index_of(options),
        .smoothing = options[TS_XENT_LABEL_SMOOTHING].value,
        .x = ts_view_of(x),
        .target = ts_view_of(&plan->inputs[TS_XENT_TARGET]),
        .dloss = ts_view_start(dloss),
        .dx = ts_view_of(&plan->outputs[TS_XENTB_DX]),
    };
    ts_view_add_axis(&p.dloss, p.rows, dloss->rank > 0 ? dloss->strides[0] : 0);
    if (options[TS_XENT_REDUCTION].value == TS_REDUCTION_MEAN) {
        p.counted = temporary_by_row(plan, 1);
        ts_plan_launch(plan, TS_KERNEL_count_targets, 1, ts_threads_for(p.rows), &p);
    }
    launch_rows(plan, TS_KERNEL_loss_gradient, &p);
}
