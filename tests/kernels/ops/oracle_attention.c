/* The oracle's attention, a query at a time. */
#include "core/op_operands.h"
#include "tests/kernels/ops/oracle_parts.h"

static bool is_hidden(int64_t sequence, int64_t i, int64_t j) {
    double queries = value_of(input_or("q_lengths", sequence, (double)dim("q_len")));
    double keys = value_of(input_or("kv_lengths", sequence, (double)dim("kv_len")));
    double causal = option("causal", 0);
    double window = option("window", 0);
    double place = (double)i + (causal == TS_CAUSAL_BOTTOM_RIGHT ? keys - queries : 0);
    return (double)i >= queries || (double)j >= keys ||
           (causal != TS_CAUSAL_NO && (double)j > place) ||
           (window > 0 && fabs((double)j - place) >= window);
}

static num mask_at(int64_t head, int64_t i, int64_t j) {
    int64_t heads = dim("kv_heads") * dim("group");
    if (is_hidden(head / heads, i, j)) {
        return of(-INFINITY);
    }
    const ts_tensor *mask = tensor_named("mask");
    int64_t place[] = {head / heads, head % heads, i, j};
    int64_t index = 0;
    for (int axis = 0; mask && axis < mask->rank; axis++) {
        index = index * mask->shape[axis] + place[4 - mask->rank + axis] % mask->shape[axis];
    }
    return input_or("mask", index, 0);
}

typedef struct query {
    int64_t first_key;
    num *q, *s, *o;
    num *slope; /* of each score, against the one before the cap */
    num lse;
    num sum_p; /* of the P that went into O */
} query;

static query attend(int64_t head, int64_t i) {
    int64_t keys = dim("kv_len");
    int64_t width = dim("head_dim");
    int64_t v_width = dim("v_head_dim");
    double cap = option("softcap", 0);
    query row = {head / dim("group") * keys, input_row("q", head * dim("q_len") + i, width),
                 zeros(keys), zeros(v_width), zeros(keys)};
    for (int64_t j = 0; j < keys; j++) {
        num product = dot(row.q, input_row("k", row.first_key + j, width), width);
        num s = times(of(option("scale", 0)), product);
        if (cap > 0) {
            num t = unary(mpfr_tanh, over(s, cap));
            row.slope[j] = minus(of(1), times(t, t));
            s = times(of(cap), t);
        }
        row.s[j] = plus(s, mask_at(head, i, j));
    }
    softmax_row result = softmax_of(row.s, keys);
    row.lse = result.lse;
    row.sum_p = of(0);
    for (int64_t j = 0; !mpfr_inf_p(row.lse) && j < keys; j++) {
        num p = narrowed(result.p[j]);
        row.sum_p = plus(row.sum_p, p);
        for (int64_t d = 0; d < v_width; d++) {
            row.o[d] = plus(row.o[d], times(p, input("v", (row.first_key + j) * v_width + d)));
        }
    }
    return row;
}

void oracle_sdpa(void) {
    int64_t length = dim("q_len");
    for (int64_t at = 0; at < dim("batch") * dim("kv_heads") * dim("group") * length; at++) {
        query row = attend(at / length, at % length);
        output("lse", at, narrows() ? plus(row.lse, unary(mpfr_log, row.sum_p)) : row.lse);
        for (int64_t d = 0; d < dim("v_head_dim"); d++) {
            output("out", at * dim("v_head_dim") + d, row.o[d]);
        }
    }
}

static void sdpa_backward_row(int64_t head, int64_t i, num *dk, num *dv) {
    int64_t width = dim("head_dim");
    int64_t v_width = dim("v_head_dim");
    int64_t at = head * dim("q_len") + i;
    query row = attend(head, i);
    num lse = tensor_named("lse") ? input("lse", at) : row.lse;
    for (int64_t d = 0; d < v_width; d++) {
        row.o[d] = tensor_named("out") ? input("out", at * v_width + d) : narrowed(row.o[d]);
    }
    num *dout = input_row("dout", at, v_width);
    num *dq = zeros(width);
    num D = dot(dout, row.o, v_width);
    for (int64_t j = 0; j < dim("kv_len"); j++) {
        num p = mpfr_inf_p(row.s[j]) ? of(0) : unary(mpfr_exp, minus(row.s[j], lse));
        num dp = dot(dout, input_row("v", row.first_key + j, v_width), v_width);
        num ds = times(of(option("scale", 0)), times(p, minus(dp, D)));
        ds = narrowed(option("softcap", 0) > 0 ? times(ds, row.slope[j]) : ds);
        p = narrowed(p);
        for (int64_t d = 0; d < width; d++) {
            dq[d] = plus(dq[d], times(ds, input("k", (row.first_key + j) * width + d)));
            dk[j * width + d] = plus(dk[j * width + d], times(ds, row.q[d]));
        }
        for (int64_t d = 0; d < v_width; d++) {
            dv[j * v_width + d] = plus(dv[j * v_width + d], times(p, dout[d]));
        }
    }
    for (int64_t d = 0; d < width; d++) {
        output("dq", at * width + d, dq[d]);
    }
}

void oracle_sdpa_backward(void) {
    int64_t size = dim("kv_len") * dim("head_dim");
    int64_t v_size = dim("kv_len") * dim("v_head_dim");
    int64_t group = dim("group");
    for (int64_t kv_head = 0; kv_head < dim("batch") * dim("kv_heads"); kv_head++) {
        num *both = zeros(size + v_size); /* dk, then dv */
        for (int64_t head = kv_head * group; head < (kv_head + 1) * group; head++) {
            num *of_head = zeros(size + v_size);
            for (int64_t i = 0; i < dim("q_len"); i++) {
                sdpa_backward_row(head, i, of_head, of_head + size);
            }
            for (int64_t i = 0; i < size + v_size; i++) {
                both[i] = plus(both[i], group > 1 ? narrowed(of_head[i]) : of_head[i]);
            }
        }
        for (int64_t i = 0; i < size; i++) {
            output("dk", kv_head * size + i, both[i]);
        }
        for (int64_t i = 0; i < v_size; i++) {
            output("dv", kv_head * v_size + i, both[size + i]);
        }
    }
}
