/* Plans for matmul and attention, and the choice between FMA and a card's tensor cores. */
#include "kernels/fused/plan.h"

#include <stdio.h>

/* Tensor cores take two operands of one format: 8 or 16 bits, or f32 if tf32 was asked for. All
 * else runs on the FMA units of any card. `shared` is the operands' dtype, if they have but one. */
static ts_products choose_products(ts_plan *plan, bool alike, ts_dtype shared) {
    const ts_fused *fused = plan->fused;
    bool suits = alike && !plan->wide && (shared != TS_F32 || fused->tf32);
    ts_products products = {.on_tensor_cores = fused->card != TS_NO_CARD && suits};
    ts_dtype accumulator = fused->f16_accumulator ? TS_F16 : TS_F32;
    bool available = products.on_tensor_cores ? ts_mma_find(fused->card, fused->wgmma, shared,
                                                            accumulator, &products.mma)
                                              : !fused->f16_accumulator;
    if (!available) {
        const char *format = suits && shared == TS_F32 ? "tf32" : ts_formats[shared].name;
        char reason[128];
        snprintf(reason, sizeof reason,
                 "this card has no %s instruction that adds %s products in %s",
                 fused->wgmma ? "wgmma" : "tensor-core", alike ? format : "mixed",
                 ts_formats[accumulator].name);
        plan->status = ts_call_end(plan->call, TS_DECLINED, reason);
    }
    return products;
}

/* The stride of an axis counted from the last, with broadcasting. */
static int64_t step_of(const ts_tensor *tensor, int from_last) {
    int axis = tensor->rank - 1 - from_last;
    return axis >= 0 && tensor->shape[axis] > 1 ? tensor->strides[axis] : 0;
}

/* A tensor that broadcasts to [batch, head, row, col]. */
static ts_matrices by_head(const ts_tensor *tensor) {
    return (ts_matrices){
        .first = {tensor->data, tensor->dtype, 0, step_of(tensor, 1), step_of(tensor, 0)},
        .present = tensor->present != 0,
        .batch_step = step_of(tensor, 3),
        .head_step = step_of(tensor, 2),
    };
}

/* A tensor [batch?, row, col]. */
static ts_matrices by_batch(const ts_tensor *tensor) {
    ts_matrices stack = by_head(tensor);
    stack.batch_step = stack.head_step;
    return stack;
}

void ts_plan_matmul(ts_plan *plan) {
    const ts_tensor *a = &plan->inputs[TS_MATMUL_A];
    const ts_tensor *b = &plan->inputs[TS_MATMUL_B];
    ts_matmul_parameters p = {
        .m = a->shape[a->rank - 2],
        .n = b->shape[b->rank - 1],
        .k = a->shape[a->rank - 1],
        .products = choose_products(plan, a->dtype == b->dtype, a->dtype),
        .a = by_batch(a),
        .b = by_batch(b),
        .c = by_batch(&plan->inputs[TS_MATMUL_C]),
        .d = by_batch(&plan->outputs[TS_MATMUL_D]),
    };
    int side = plan->wide ? TS_WIDE_TILE_SIDE : TS_TILE_SIDE;
    int64_t blocks = (a->rank > 2 ? a->shape[0] : 1) * ts_pieces(p.m, side) * ts_pieces(p.n, side);
    ts_plan_launch(plan, TS_KERNEL_matmul, blocks, TS_TILE_THREADS, &p);
}

/* No card's fp4 instruction is modelled, so e2m1 is multiplied by FMA. */
void ts_plan_scaled_matmul(ts_plan *plan) {
    const ts_tensor *inputs = plan->inputs;
    const ts_tensor *a = &inputs[TS_SCALED_A];
    const ts_tensor *b = &inputs[TS_SCALED_B];
    int64_t block = (int64_t)plan->call->options[TS_SCALED_BLOCK].value;
    ts_scaled_matmul_parameters p = {
        .m = a->shape[0],
        .n = b->shape[1],
        .k = a->shape[1],
        .block = block > 0 ? block : a->shape[1],
        .products = choose_products(plan, a->dtype == b->dtype && a->dtype != TS_E2M1, a->dtype),
        .a = by_head(a).first,
        .b = by_head(b).first,
        .a_scale = by_head(&inputs[TS_SCALED_A_SCALE]).first,
        .b_scale = by_head(&inputs[TS_SCALED_B_SCALE]).first,
        .d = by_head(&plan->outputs[TS_SCALED_D]).first,
        .a_global = ts_view_of(&inputs[TS_SCALED_A_GLOBAL]),
        .b_global = ts_view_of(&inputs[TS_SCALED_B_GLOBAL]),
    };
    int64_t blocks = ts_pieces(p.m, TS_SCALED_SIDE) * ts_pieces(p.n, TS_SCALED_SIDE);
    ts_plan_launch(plan, TS_KERNEL_scaled_matmul, blocks, TS_TILE_THREADS, &p);
}

/* `qkv` is q, k, v and the mask, in a row as both ops have them, and `lengths` both of those.
 * Operands of different dtypes have no storage dtype to round P to, so then nothing is rounded. */
static ts_fused_attention describe(ts_plan *plan, const ts_tensor *qkv, const ts_tensor *lengths,
                                   ts_dtype other_operand) {
    const ts_option *options = plan->call->options;
    const ts_tensor *q = &qkv[TS_SDPA_Q];
    const ts_tensor *k = &qkv[TS_SDPA_K];
    const ts_tensor *v = &qkv[TS_SDPA_V];
    bool alike = k->dtype == q->dtype && v->dtype == q->dtype && other_operand == q->dtype;
    int causal = (int)options[TS_SDPA_CAUSAL].value;
    int64_t window = (int64_t)options[TS_SDPA_WINDOW].value;
    int64_t reach = window > 0 ? window - 1 : q->shape[2] + k->shape[2];
    return (ts_fused_attention){
        .batch = q->shape[0],
        .heads = q->shape[1],
        .group = q->shape[1] / ts_max(k->shape[1], 1),
        .q_len = q->shape[2],
        .kv_len = k->shape[2],
        .head_dim = q->shape[3],
        .v_head_dim = v->shape[3],
        .behind = reach,
        .ahead = causal == TS_CAUSAL_NO ? reach : 0,
        .bottom_right = causal == TS_CAUSAL_BOTTOM_RIGHT,
        .scale = options[TS_SDPA_SCALE].value,
        .cap = options[TS_SDPA_SOFTCAP].value,
        .storage = alike ? q->dtype : ts_plan_real(plan),
        .products = choose_products(plan, alike, q->dtype),
        .q = by_head(q),
        .k = by_head(k),
        .v = by_head(v),
        .mask = by_head(&qkv[TS_SDPA_MASK]),
        .q_lengths = ts_view_of(&lengths[0]),
        .kv_lengths = ts_view_of(&lengths[1]),
    };
}

/* Gives each block room for the sums of one tile of queries, and says how many blocks there are. */
static int64_t share_out(ts_plan *plan, ts_fused_attention *p, int64_t pieces_of_work) {
    int64_t blocks = ts_min(pieces_of_work, plan->fused->launcher->resident_blocks);
    p->query_sums_size =
        ts_max(p->head_dim, p->v_head_dim) * ts_padded_length(ts_min(p->q_len, TS_SCORES_SIDE));
    p->query_sums = ts_plan_scratch(plan, ts_plan_real(plan), blocks * p->query_sums_size);
    return blocks;
}

static void launch_forward(ts_plan *plan, ts_fused_attention p, const ts_tensor *out,
                           const ts_tensor *lse) {
    p.out = by_head(out);
    p.lse = ts_view_of(lse);
    int64_t blocks = share_out(plan, &p, p.batch * p.heads * ts_pieces(p.q_len, TS_SCORES_SIDE));
    ts_plan_launch(plan, TS_KERNEL_attention, blocks, TS_TILE_THREADS, &p);
}

void ts_plan_sdpa(ts_plan *plan) {
    ts_fused_attention p = describe(plan, plan->inputs, &plan->inputs[TS_SDPA_Q_LENGTHS],
                                    plan->inputs[TS_SDPA_Q].dtype);
    launch_forward(plan, p, &plan->outputs[TS_SDPA_OUT], &plan->outputs[TS_SDPA_LSE]);
}

/* Rounding to the storage dtype is in order only for a value that is declared to have it. */
static ts_dtype rounding_for(const ts_plan *plan, const ts_fused_attention *p,
                             const ts_tensor *value) {
    return value->dtype == p->storage ? p->storage : ts_plan_real(plan);
}

/* Runs the forward pass for whichever saved results are absent, as autograd would have. */
static void find_saved_results(ts_plan *plan, ts_fused_attention *p) {
    const ts_tensor *out = &plan->inputs[TS_SDPAB_OUT];
    const ts_tensor *lse = &plan->inputs[TS_SDPAB_LSE];
    p->out = by_head(out);
    p->lse = ts_view_of(lse);
    if (out->present && lse->present) {
        return;
    }
    const int64_t *shape = plan->inputs[TS_SDPAB_DOUT].shape;
    ts_tensor own_out = ts_plan_temporary(plan, rounding_for(plan, p, out), 4, shape);
    ts_tensor own_lse = ts_plan_temporary(plan, ts_plan_real(plan), 3, shape);
    launch_forward(plan, *p, &own_out, &own_lse);
    p->out = by_head(out->present ? out : &own_out);
    p->lse = ts_view_of(lse->present ? lse : &own_lse);
}

void ts_plan_sdpa_backward(ts_plan *plan) {
    const ts_tensor *dout = &plan->inputs[TS_SDPAB_DOUT];
    const ts_tensor *dk = &plan->outputs[TS_SDPAB_DK];
    const ts_tensor *dv = &plan->outputs[TS_SDPAB_DV];
    ts_dtype real = ts_plan_real(plan);
    ts_fused_attention forward =
        describe(plan, &plan->inputs[TS_SDPAB_Q], &plan->inputs[TS_SDPAB_Q_LENGTHS], dout->dtype);
    find_saved_results(plan, &forward);
    int64_t blocks = share_out(plan, &forward, forward.batch * dk->shape[1]);
    ts_attention_backward p = {
        .forward = forward,
        .kv_heads = dk->shape[1],
        .p_before_ds = plan->fused->p_rounded ? forward.storage : real,
        .head_sums = dk->dtype == dv->dtype ? rounding_for(plan, &forward, dk) : real,
        .dout = by_head(dout),
        .dq = by_head(&plan->outputs[TS_SDPAB_DQ]),
        .dk = by_head(dk),
        .dv = by_head(dv),
        .key_sums_size =
            forward.kv_len * ts_padded_length(ts_max(forward.head_dim, forward.v_head_dim)),
    };
    p.key_sums = ts_plan_scratch(plan, real, blocks * TS_KEY_SUM_COUNT * p.key_sums_size);
    ts_plan_launch(plan, TS_KERNEL_attention_backward, blocks, TS_TILE_THREADS, &p);
}
