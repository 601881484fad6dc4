/* Softmax, sums and products. */
#include "core/op_operands.h"
#include "kernels/onednn/module/job.h"

static dnnl_primitive_desc_t plan_softmax(ts_dnnl_job *job, dnnl_alg_kind_t kind, ts_dnnl_layout x,
                                          ts_dnnl_layout y) {
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
#if TS_DNNL_SINCE(3, 0)
    TS_DNNL(job, dnnl_softmax_forward_primitive_desc_create, plan, job->engine,
            dnnl_forward_training, kind, x, y, 1, NULL);
#else
    dnnl_softmax_v2_desc_t op;
    TS_DNNL(job, dnnl_softmax_v2_forward_desc_init, &op, dnnl_forward_training, kind, x, y, 1);
    TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, NULL);
#endif
    return *plan;
}

static void softmax(ts_dnnl_job *job, dnnl_alg_kind_t kind) {
    const ts_tensor *x = &job->inputs[TS_ROW_X];
    const ts_tensor *y = &job->outputs[TS_ROW_Y];
    dnnl_primitive_desc_t plan =
        plan_softmax(job, kind, ts_dnnl_describe(job, x), ts_dnnl_describe(job, y));
    ts_dnnl_bind(job, DNNL_ARG_SRC, x);
    ts_dnnl_bind(job, DNNL_ARG_DST, y);
    ts_dnnl_execute(job, plan);
}

void ts_dnnl_softmax(ts_dnnl_job *job) {
    ts_dnnl_need(job, job->options[TS_SOFTMAX_EMPTY_ROW].value == TS_EMPTY_ROW_NAN,
                 "zeros for an empty row");
    softmax(job, dnnl_softmax_accurate);
}

void ts_dnnl_log_softmax(ts_dnnl_job *job) {
    softmax(job, dnnl_softmax_log);
}

void ts_dnnl_softmax_backward(ts_dnnl_job *job) {
    ts_dnnl_layout dy = ts_dnnl_describe(job, &job->inputs[TS_SOFTMAXB_DY]);
    ts_dnnl_layout y = ts_dnnl_describe(job, &job->inputs[TS_SOFTMAXB_Y]);
    ts_dnnl_layout dx = ts_dnnl_describe(job, &job->outputs[TS_SOFTMAXB_DX]);
    dnnl_primitive_desc_t forward = plan_softmax(job, dnnl_softmax_accurate, y, y);
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
#if TS_DNNL_SINCE(3, 0)
    TS_DNNL(job, dnnl_softmax_backward_primitive_desc_create, plan, job->engine,
            dnnl_softmax_accurate, dx, dy, y, 1, forward, NULL);
#else
    dnnl_softmax_v2_desc_t op;
    TS_DNNL(job, dnnl_softmax_v2_backward_desc_init, &op, dnnl_softmax_accurate, dx, dy, y, 1);
    TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, forward);
#endif
    ts_dnnl_bind(job, DNNL_ARG_DIFF_DST, &job->inputs[TS_SOFTMAXB_DY]);
    ts_dnnl_bind(job, DNNL_ARG_DST, &job->inputs[TS_SOFTMAXB_Y]);
    ts_dnnl_bind(job, DNNL_ARG_DIFF_SRC, &job->outputs[TS_SOFTMAXB_DX]);
    ts_dnnl_execute(job, *plan);
}

void ts_dnnl_sum(ts_dnnl_job *job) {
    const ts_tensor *x = &job->inputs[TS_ROW_X];
    ts_tensor column = job->outputs[TS_ROW_Y];
    column.rank = 2;
    column.shape[1] = column.strides[1] = 1;
    ts_dnnl_need(job, x->shape[1] > 1, "a sum of under two terms");
    ts_dnnl_layout from = ts_dnnl_describe(job, x);
    ts_dnnl_layout to = ts_dnnl_describe(job, &column);
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
#if TS_DNNL_SINCE(3, 0)
    TS_DNNL(job, dnnl_reduction_primitive_desc_create, plan, job->engine, dnnl_reduction_sum, from,
            to, 0, 0, NULL);
#else
    dnnl_reduction_desc_t op;
    TS_DNNL(job, dnnl_reduction_desc_init, &op, dnnl_reduction_sum, from, to, 0, 0);
    TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, NULL, job->engine, NULL);
#endif
    ts_dnnl_bind(job, DNNL_ARG_SRC, x);
    ts_dnnl_bind(job, DNNL_ARG_DST, &column);
    ts_dnnl_execute(job, *plan);
}

/* c is put in d, to which oneDNN then adds the product. */
static void add_to_destination(ts_dnnl_job *job, dnnl_primitive_attr_t attributes) {
    const ts_tensor *c = &job->inputs[TS_MATMUL_C];
    const ts_tensor *d = &job->outputs[TS_MATMUL_D];
    ts_dnnl_need(job, c->dtype == d->dtype, "c in another dtype than d");
    dnnl_post_ops_t steps = NULL;
    if (!TS_DNNL(job, dnnl_post_ops_create, &steps)) {
        return;
    }
    ts_tensor_copy(d, c);
#if TS_DNNL_SINCE(3, 0)
    TS_DNNL(job, dnnl_post_ops_append_sum, steps, 1, 0, dnnl_data_type_undef);
#else
    TS_DNNL(job, dnnl_post_ops_append_sum, steps, 1);
#endif
    TS_DNNL(job, dnnl_primitive_attr_set_post_ops, attributes, steps);
    dnnl_post_ops_destroy(steps);
}

void ts_dnnl_matmul(ts_dnnl_job *job) {
    dnnl_primitive_attr_t attributes = NULL;
    TS_DNNL(job, dnnl_primitive_attr_create, &attributes);
    if (job->inputs[TS_MATMUL_C].present) {
        add_to_destination(job, attributes);
    }
    ts_dnnl_layout a = ts_dnnl_describe(job, &job->inputs[TS_MATMUL_A]);
    ts_dnnl_layout b = ts_dnnl_describe(job, &job->inputs[TS_MATMUL_B]);
    ts_dnnl_layout d = ts_dnnl_describe(job, &job->outputs[TS_MATMUL_D]);
    dnnl_primitive_desc_t *plan = ts_dnnl_new_plan(job);
#if TS_DNNL_SINCE(3, 0)
    TS_DNNL(job, dnnl_matmul_primitive_desc_create, plan, job->engine, a, b, NULL, d, attributes);
#else
    dnnl_matmul_desc_t op;
    TS_DNNL(job, dnnl_matmul_desc_init, &op, a, b, NULL, d);
    TS_DNNL(job, dnnl_primitive_desc_create, plan, &op, attributes, job->engine, NULL);
#endif
    dnnl_primitive_attr_destroy(attributes);
    ts_dnnl_bind(job, DNNL_ARG_SRC, &job->inputs[TS_MATMUL_A]);
    ts_dnnl_bind(job, DNNL_ARG_WEIGHTS, &job->inputs[TS_MATMUL_B]);
    ts_dnnl_bind(job, DNNL_ARG_DST, &job->outputs[TS_MATMUL_D]);
    ts_dnnl_execute(job, *plan);
}
