#include "kernels/onednn/module/norm_plan.h"

static unsigned flags_of(const ts_dnnl_norm *norm) {
    unsigned flags = (norm->weight.present ? dnnl_use_scale : 0) |
                     (norm->bias.present ? dnnl_use_shift : 0) |
                     (norm->frozen ? dnnl_use_global_stats : 0);
#if TS_DNNL_SINCE(3, 9)
    flags |= norm->kind == TS_DNNL_RMS ? dnnl_rms_norm : 0;
#endif
    return flags;
}

/* With no parameters there are no gradients of them to ask for. */
static dnnl_prop_kind_t backward_kind(const ts_dnnl_norm *norm) {
    return norm->weight.present ? dnnl_backward : dnnl_backward_data;
}

#if TS_DNNL_SINCE(3, 0)

dnnl_primitive_desc_t ts_dnnl_plan_norm(ts_dnnl_job *job, const ts_dnnl_norm *norm,
                                        const ts_tensor *y) {
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
    ts_dnnl_layout from = ts_dnnl_describe(job, norm->x);
    ts_dnnl_layout to = ts_dnnl_describe(job, y);
    if (norm->kind == TS_DNNL_BATCH) {
        TS_DNNL(job, dnnl_batch_normalization_forward_primitive_desc_create, plan, job->engine,
                dnnl_forward_training, from, to, norm->eps, flags_of(norm), NULL);
#if TS_DNNL_SINCE(3, 3)
    } else if (norm->kind == TS_DNNL_GROUP) {
        TS_DNNL(job, dnnl_group_normalization_forward_primitive_desc_create, plan, job->engine,
                dnnl_forward_training, from, to, norm->mean.shape[1], norm->eps, flags_of(norm),
                NULL);
#endif
    } else {
        TS_DNNL(job, dnnl_layer_normalization_forward_primitive_desc_create, plan, job->engine,
                dnnl_forward_training, from, to, ts_dnnl_describe(job, &norm->variance), norm->eps,
                flags_of(norm), NULL);
    }
    return *plan;
}

dnnl_primitive_desc_t ts_dnnl_plan_norm_backward(ts_dnnl_job *job, const ts_dnnl_norm *norm,
                                                 const ts_tensor *dy, const ts_tensor *dx) {
    dnnl_primitive_desc_t forward = ts_dnnl_plan_norm(job, norm, dy);
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
    ts_dnnl_layout x = ts_dnnl_describe(job, norm->x);
    ts_dnnl_layout from = ts_dnnl_describe(job, dy);
    ts_dnnl_layout to = ts_dnnl_describe(job, dx);
    if (norm->kind == TS_DNNL_BATCH) {
        TS_DNNL(job, dnnl_batch_normalization_backward_primitive_desc_create, plan, job->engine,
                backward_kind(norm), to, from, x, norm->eps, flags_of(norm), forward, NULL);
#if TS_DNNL_SINCE(3, 3)
    } else if (norm->kind == TS_DNNL_GROUP) {
        TS_DNNL(job, dnnl_group_normalization_backward_primitive_desc_create, plan, job->engine,
                backward_kind(norm), to, from, x, norm->mean.shape[1], norm->eps, flags_of(norm),
                forward, NULL);
#endif
    } else {
        TS_DNNL(job, dnnl_layer_normalization_backward_primitive_desc_create, plan, job->engine,
                backward_kind(norm), to, from, x, ts_dnnl_describe(job, &norm->variance), norm->eps,
                flags_of(norm), forward, NULL);
    }
    return *plan;
}

#else

/* Version 2 takes one layout for x and y, and one for dy and dx. */
static ts_dnnl_layout shared_layout(ts_dnnl_job *job, const ts_tensor *a, const ts_tensor *b) {
    ts_dnnl_layout layout = ts_dnnl_describe(job, a);
    ts_dnnl_need(job, dnnl_memory_desc_equal(layout, ts_dnnl_describe(job, b)),
                 "an output unlike its input");
    return layout;
}

dnnl_primitive_desc_t ts_dnnl_plan_norm(ts_dnnl_job *job, const ts_dnnl_norm *norm,
                                        const ts_tensor *y) {
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
    ts_dnnl_layout data = shared_layout(job, norm->x, y);
    if (norm->kind == TS_DNNL_BATCH) {
        dnnl_batch_normalization_desc_t op;
        TS_DNNL(job, dnnl_batch_normalization_forward_desc_init, &op, dnnl_forward_training, data,
                norm->eps, flags_of(norm));
        TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, NULL);
    } else {
        dnnl_layer_normalization_desc_t op;
        TS_DNNL(job, dnnl_layer_normalization_forward_desc_init, &op, dnnl_forward_training, data,
                ts_dnnl_describe(job, &norm->variance), norm->eps, flags_of(norm));
        TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, NULL);
    }
    return *plan;
}

dnnl_primitive_desc_t ts_dnnl_plan_norm_backward(ts_dnnl_job *job, const ts_dnnl_norm *norm,
                                                 const ts_tensor *dy, const ts_tensor *dx) {
    dnnl_primitive_desc_t forward = ts_dnnl_plan_norm(job, norm, norm->x);
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
    ts_dnnl_layout x = ts_dnnl_describe(job, norm->x);
    ts_dnnl_layout gradient = shared_layout(job, dy, dx);
    if (norm->kind == TS_DNNL_BATCH) {
        dnnl_batch_normalization_desc_t op;
        TS_DNNL(job, dnnl_batch_normalization_backward_desc_init, &op, backward_kind(norm),
                gradient, x, norm->eps, flags_of(norm));
        TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, forward);
    } else {
        dnnl_layer_normalization_desc_t op;
        TS_DNNL(job, dnnl_layer_normalization_backward_desc_init, &op, backward_kind(norm),
                gradient, x, ts_dnnl_describe(job, &norm->variance), norm->eps, flags_of(norm));
        TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, forward);
    }
    return *plan;
}

#endif
