/* Attention, as the graphs that oneDNN knows how to fuse. Scores and sums are f32, and P and dS are
 * rounded to the storage dtype before their products. Grouped heads get an axis of their own. */
#include "core/op_operands.h"
#include "kernels/onednn/module/graph.h"

#include <math.h>

#if TS_DNNL_HAS_ATTENTION

enum {
    GROUP_AXIS = 2,
    NONE = TS_DNNL_NO_VALUE
};

typedef struct attention {
    ts_dnnl_graph graph;
    int64_t group;
    ts_dtype dtype;
    int q, k, v, scale;
} attention;

/* Adds a [batch, heads, rows, cols] tensor to the graph. Its heads split into `group` and the rest.
 */
static int with_heads(attention *a, const ts_tensor *tensor, int64_t group) {
    ts_tensor t = *tensor;
    if (a->group > 1) {
        memmove(t.shape + GROUP_AXIS, t.shape + 1, 3 * sizeof *t.shape);
        memmove(t.strides + GROUP_AXIS, t.strides + 1, 3 * sizeof *t.strides);
        t.rank = 5;
        t.shape[1] /= group;
        t.strides[1] *= group;
        t.shape[GROUP_AXIS] = group;
    }
    return ts_dnnl_value(&a->graph, t);
}

static int each_query(attention *a, const ts_tensor *lse) {
    ts_tensor column = *lse;
    column.rank = 4;
    column.shape[3] = column.strides[3] = 1;
    return with_heads(a, &column, a->group);
}

static int64_t length_of(const attention *a, int value, int axis_from_end) {
    const ts_tensor *tensor = &a->graph.values[value];
    return tensor->shape[tensor->rank - axis_from_end];
}

/* An intermediate: a rows by cols matrix for each query head. */
static int matrices(attention *a, ts_dtype dtype, int64_t rows, int64_t cols) {
    ts_tensor t = a->graph.values[a->q];
    t.data = NULL;
    t.dtype = dtype;
    t.shape[t.rank - 2] = rows;
    t.shape[t.rank - 1] = cols;
    ts_tensor_set_dense_strides(&t);
    return ts_dnnl_value(&a->graph, t);
}

/* A step whose result has an element for each score. */
static int on_scores(attention *a, dnnl_graph_op_kind_t kind, int x, int y, ts_dtype dtype) {
    int result = matrices(a, dtype, length_of(a, a->q, 2), length_of(a, a->k, 2));
    return ts_dnnl_apply(&a->graph, kind, x, y, result);
}

static int times_transposed(attention *a, int x, int y) {
    int product = on_scores(a, dnnl_graph_op_matmul, x, y, TS_F32);
    ts_dnnl_set_flag(&a->graph, dnnl_graph_op_attr_transpose_b);
    return product;
}

static int narrowed(attention *a, int x) {
    return a->dtype == TS_F32 ? x : on_scores(a, dnnl_graph_op_type_cast, x, NONE, a->dtype);
}

/* The mask at rank 4, with the causal rule written into it. */
static ts_tensor whole_mask(ts_dnnl_job *job, const ts_tensor *mask, int64_t q_len,
                            int64_t kv_len) {
    int causal = (int)job->options[TS_SDPA_CAUSAL].value;
    ts_tensor given = {.data = &(float){0}, .present = 1, .dtype = TS_F32};
    given = mask->present ? *mask : given;
    int64_t shape[4] = {1, 1, 1, 1};
    memcpy(shape + 4 - given.rank, given.shape, (size_t)given.rank * sizeof *shape);
    shape[2] = causal ? q_len : shape[2];
    shape[3] = causal ? kv_len : shape[3];
    ts_tensor stretched;
    ts_tensor_broadcast(&given, 4, shape, &stretched);
    if (!causal) {
        return ts_tensor_dense(&stretched, job->arena);
    }
    ts_tensor whole = ts_dnnl_widen(job, &stretched);
    int64_t shift = causal == TS_CAUSAL_BOTTOM_RIGHT ? kv_len - q_len : 0;
    for (int64_t i = 0, count = ts_tensor_count(&whole); i < count; i++) {
        if (i % kv_len > i / kv_len % q_len + shift) {
            ((float *)whole.data)[i] = -INFINITY;
        }
    }
    return whole;
}

/* Begins a graph with s = scale Q . K^T + mask, and returns s. `in` is q, k, v and the mask. */
static int begin(attention *a, ts_dnnl_job *job, const ts_tensor *in) {
    const ts_tensor *q = &in[TS_SDPA_Q];
    const ts_tensor *k = &in[TS_SDPA_K];
    *a = (attention){{job}, q->shape[1] / ts_max(k->shape[1], 1), q->dtype};
    ts_dnnl_need(job,
                 ts_tensor_count(q) > 0 && ts_tensor_count(k) > 0 && in[TS_SDPA_V].shape[3] > 0,
                 "an empty operand");
    ts_dnnl_need(job, k->dtype == q->dtype && in[TS_SDPA_V].dtype == q->dtype, "mixed dtypes");
    ts_tensor scale = ts_dnnl_f32_like(job, &(ts_tensor){.present = 1, .rank = 1, .shape = {1}});
    ts_tensor_set(&scale, 0, job->options[TS_SDPA_SCALE].value);
    a->scale = ts_dnnl_value(&a->graph, scale);
    a->q = with_heads(a, q, a->group);
    a->k = with_heads(a, k, 1);
    a->v = with_heads(a, &in[TS_SDPA_V], 1);

    int s = on_scores(a, dnnl_graph_op_multiply, times_transposed(a, a->q, a->k), a->scale, TS_F32);
    if (in[TS_SDPA_MASK].present || job->options[TS_SDPA_CAUSAL].value != TS_CAUSAL_NO) {
        ts_tensor mask = whole_mask(job, &in[TS_SDPA_MASK], q->shape[2], k->shape[2]);
        int value = with_heads(a, &mask, mask.shape[1] > 1 ? a->group : 1);
        s = on_scores(a, dnnl_graph_op_add, s, value, TS_F32);
    }
    return s;
}

/* `lse` is dense and f32. */
static void forward(ts_dnnl_job *job, const ts_tensor *in, const ts_tensor *out,
                    const ts_tensor *lse) {
    attention *a = TS_TAKE(job->arena, attention, 1);
    int s = begin(a, job, in);
    int p = on_scores(a, dnnl_graph_op_softmax, s, NONE, a->dtype);
    ts_dnnl_set_integer(&a->graph, dnnl_graph_op_attr_axis, -1);
    ts_dnnl_set_text(&a->graph, dnnl_graph_op_attr_mode, "inf_as_zero");
    ts_dnnl_add_result(&a->graph, each_query(a, lse));
    ts_dnnl_apply(&a->graph, dnnl_graph_op_matmul, p, a->v, with_heads(a, out, a->group));
    ts_dnnl_run_graph(&a->graph);
}

/* The graphs here are of plain attention. `lengths` is q_lengths, which kv_lengths follows. */
static bool declines(ts_dnnl_job *job, const ts_tensor *lengths) {
    ts_dnnl_need(job, !lengths[0].present && !lengths[1].present, "a length for each sequence");
    ts_dtype dtype = job->outputs[0].dtype;
    ts_dnnl_need(job, dtype == TS_F32 || ts_formats[dtype].size == 2, "attention in fp8 or f64");
    ts_dnnl_need(job, job->options[TS_SDPA_WINDOW].value == 0, "a window");
    ts_dnnl_need(job, job->options[TS_SDPA_SOFTCAP].value == 0, "a soft cap");
    return job->status != dnnl_success;
}

void ts_dnnl_sdpa(ts_dnnl_job *job) {
    if (declines(job, job->inputs + TS_SDPA_Q_LENGTHS)) {
        return;
    }
    ts_tensor lse = ts_dnnl_f32_like(job, &job->outputs[TS_SDPA_LSE]);
    forward(job, job->inputs, &job->outputs[TS_SDPA_OUT], &lse);
    ts_dnnl_assign(&job->outputs[TS_SDPA_LSE], &lse);
}

static int sum_over(attention *a, int x, int axis, int result) {
    ts_dnnl_apply(&a->graph, dnnl_graph_op_reduce_sum, x, NONE, result);
    ts_dnnl_set_integer(&a->graph, dnnl_graph_op_attr_axes, axis);
    ts_dnnl_set_flag(&a->graph, dnnl_graph_op_attr_keep_dims);
    return result;
}

/* gradient = x^T . y, summed over each group's heads. */
static void kv_gradient(attention *a, int x, int y, const ts_tensor *gradient) {
    int total = with_heads(a, gradient, 1);
    int each =
        a->group == 1 ? total : matrices(a, a->dtype, gradient->shape[2], gradient->shape[3]);
    ts_dnnl_apply(&a->graph, dnnl_graph_op_matmul, x, y, each);
    ts_dnnl_set_flag(&a->graph, dnnl_graph_op_attr_transpose_a);
    if (a->group > 1) {
        sum_over(a, each, GROUP_AXIS, total);
    }
}

/* The given forward results, or else oneDNN's own. */
static void find_saved(ts_dnnl_job *job, ts_tensor *out, ts_tensor *lse) {
    *out = job->inputs[TS_SDPAB_OUT];
    *lse = ts_dnnl_widen(job, &job->inputs[TS_SDPAB_LSE]);
    if (!out->present) {
        ts_tensor like = job->inputs[TS_SDPAB_DOUT];
        like.dtype = job->inputs[TS_SDPAB_Q].dtype;
        *out = ts_tensor_new_like(&like, job->arena);
        forward(job, job->inputs + TS_SDPAB_Q, out, lse);
    }
    /* In a row that sees no key, any finite lse makes P zero. */
    float *values = lse->data;
    for (int64_t i = 0; job->status == dnnl_success && i < ts_tensor_count(lse); i++) {
        values[i] = values[i] == -INFINITY ? 0 : values[i];
    }
}

void ts_dnnl_sdpa_backward(ts_dnnl_job *job) {
    if (declines(job, job->inputs + TS_SDPAB_Q_LENGTHS)) {
        return;
    }
    ts_tensor out, lse;
    find_saved(job, &out, &lse);
    attention *a = TS_TAKE(job->arena, attention, 1);
    ts_dnnl_graph *graph = &a->graph;
    int s = begin(a, job, job->inputs + TS_SDPAB_Q);
    int dout = with_heads(a, &job->inputs[TS_SDPAB_DOUT], a->group);
    int64_t q_len = out.shape[2];

    int shifted = on_scores(a, dnnl_graph_op_subtract, s, each_query(a, &lse), TS_F32);
    int p = on_scores(a, dnnl_graph_op_exp, shifted, NONE, TS_F32);
    kv_gradient(a, narrowed(a, p), dout, &job->outputs[TS_SDPAB_DV]);

    int terms = matrices(a, TS_F32, q_len, out.shape[3]);
    ts_dnnl_apply(graph, dnnl_graph_op_multiply, with_heads(a, &out, a->group), dout, terms);
    int delta = terms; /* oneDNN aborts on a sum of one term */
    if (out.shape[3] > 1) {
        delta = sum_over(a, terms, graph->values[terms].rank - 1, matrices(a, TS_F32, q_len, 1));
    }
    int dp = times_transposed(a, dout, a->v);
    int centred = on_scores(a, dnnl_graph_op_subtract, dp, delta, TS_F32);
    int ds = on_scores(a, dnnl_graph_op_multiply, p, centred, TS_F32);
    ds = narrowed(a, on_scores(a, dnnl_graph_op_multiply, ds, a->scale, TS_F32));

    int dq = with_heads(a, &job->outputs[TS_SDPAB_DQ], a->group);
    ts_dnnl_apply(graph, dnnl_graph_op_matmul, ds, a->k, dq);
    kv_gradient(a, ds, a->q, &job->outputs[TS_SDPAB_DK]);
    ts_dnnl_run_graph(graph);
}

#endif
