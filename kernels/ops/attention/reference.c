#include "kernels/ops/attention/reference.h"

#include "core/float_bits.h"
#include "core/op_operands.h"
#include "core/simd.h"
#include "kernels/ops/math/vector.h"

/* q, k, v and mask sit together in both ops, from input `q` on. So do the two lengths. */
static ts_attention attention_of(const ts_problem *problem, int q, int lengths) {
    const int64_t *dims = problem->dims;
    ts_attention attention = {.kv_heads = dims[TS_DIM_BATCH] * dims[TS_DIM_KV_HEADS],
                              .group = dims[TS_DIM_GROUP],
                              .q_len = dims[TS_DIM_Q_LEN],
                              .kv_len = dims[TS_DIM_KV_LEN],
                              .dim = dims[TS_DIM_HEAD_DIM],
                              .v_dim = dims[TS_DIM_V_HEAD_DIM],
                              .scale = problem->options[TS_SDPA_SCALE],
                              .cap = problem->options[TS_SDPA_SOFTCAP],
                              .q = &problem->inputs[q + TS_SDPA_Q],
                              .k = &problem->inputs[q + TS_SDPA_K],
                              .v = &problem->inputs[q + TS_SDPA_V],
                              .heads = dims[TS_DIM_KV_HEADS] * dims[TS_DIM_GROUP],
                              .causal = (int)problem->options[TS_SDPA_CAUSAL],
                              .window = (int64_t)problem->options[TS_SDPA_WINDOW],
                              .q_lengths = ts_input_or_null(problem, lengths),
                              .kv_lengths = ts_input_or_null(problem, lengths + 1)};
    const ts_tensor *mask = ts_input_or_null(problem, q + TS_SDPA_MASK);
    int64_t scores[] = {dims[TS_DIM_BATCH], attention.heads, attention.q_len, attention.kv_len};
    attention.mask.present = mask && ts_tensor_broadcast(mask, 4, scores, &attention.mask);
    return attention;
}

ts_attention ts_attention_of_forward(const ts_problem *problem) {
    return attention_of(problem, TS_SDPA_Q, TS_SDPA_Q_LENGTHS);
}

ts_attention ts_attention_of_backward(const ts_problem *problem) {
    ts_attention attention = attention_of(problem, TS_SDPAB_Q, TS_SDPAB_Q_LENGTHS);
    attention.dout = &problem->inputs[TS_SDPAB_DOUT];
    attention.out = ts_input_or_null(problem, TS_SDPAB_OUT);
    attention.lse = ts_input_or_null(problem, TS_SDPAB_LSE);
    return attention;
}

ts_attention_tile ts_tile_start(const ts_attention *attention, ts_arena *arena) {
    int64_t rows = ts_min(TS_TILE_ROWS, attention->q_len);
    int64_t keys = attention->kv_len;
    int64_t dim = attention->dim;
    int64_t v_dim = attention->v_dim;
    ts_attention_tile tile = {.kv_head = -1};
    tile.k = TS_TAKE(arena, double, (keys * dim));
    tile.v = TS_TAKE(arena, double, (keys * v_dim));
    tile.q = TS_TAKE(arena, double, (rows * dim));
    tile.o = TS_TAKE(arena, double, (rows * v_dim));
    tile.s = TS_TAKE(arena, double, (rows * keys));
    tile.p = TS_TAKE(arena, double, (rows * keys));
    tile.max = TS_TAKE(arena, double, rows);
    tile.lse = TS_TAKE(arena, double, rows);
    tile.mask = TS_TAKE(arena, double, keys);
    if (attention->dout) {
        tile.dout = TS_TAKE(arena, double, (rows * v_dim));
        tile.dp = TS_TAKE(arena, double, (rows * keys));
        tile.ds = TS_TAKE(arena, double, (rows * keys));
        tile.delta = TS_TAKE(arena, double, rows);
    }
    tile.sloped_p = tile.p;
    if (attention->cap > 0) {
        tile.x = TS_TAKE(arena, double, (rows * keys));
        tile.t = TS_TAKE(arena, double, (rows * keys));
        tile.slope = TS_TAKE(arena, double, (rows * keys));
        tile.sloped_p = TS_TAKE(arena, double, attention->dout ? (rows * keys) : 0);
    }
    return tile;
}

static void load_rows(const ts_tensor *tensor, int64_t first, int64_t rows, int64_t cols,
                      double *values) {
    ts_load_f64(tensor->dtype, tensor->data, first * cols, rows * cols, values);
}

static void load_kv_head(const ts_attention *attention, ts_attention_tile *tile, int64_t kv_head) {
    int64_t keys = attention->kv_len;
    tile->kv_head = kv_head;
    load_rows(attention->k, kv_head * keys, keys, attention->dim, tile->k);
    load_rows(attention->v, kv_head * keys, keys, attention->v_dim, tile->v);
    tile->v_is_finite = ts_run_is_finite(tile->v, keys * attention->v_dim);
    for (int64_t i = 0; !tile->v_is_finite && i < keys * attention->v_dim; i++) {
        tile->v[i] = isfinite(tile->v[i]) ? tile->v[i] : 0;
    }
}

void ts_tile_load_mask(const ts_attention *attention, const ts_attention_tile *tile, int64_t row) {
    const ts_tensor *mask = &attention->mask;
    int64_t seen = ts_end_of_sight(&tile->sight, tile->first + row);
    int64_t passed = ts_min(seen, tile->first + row + tile->sight.low);
    double constant = 0;
    int64_t loaded = 0;
    if (mask->present && seen > 0) {
        int64_t start = tile->head / mask->shape[1] * mask->strides[0] +
                        tile->head % mask->shape[1] * mask->strides[1] +
                        (tile->first + row) * mask->strides[2];
        loaded = mask->strides[3] == 0 ? 1 : seen;
        ts_load_f64(mask->dtype, mask->data, start, loaded, tile->mask);
        constant = tile->mask[0];
    }
    ts_run_fill(tile->mask + loaded, seen - loaded, constant);
    ts_run_fill(tile->mask, passed, -INFINITY);
    ts_run_fill(tile->mask + seen, tile->width - seen, -INFINITY);
}

TS_INLINE void score_loop(double *restrict s, const double *restrict mask, double scale,
                          int64_t width) {
    for (int64_t j = 0; j < width; j++) {
        s[j] = ts_score_of(s[j], scale, mask[j]);
    }
}

TS_VECTORISED(finish_scores, score_loop,
              (double *s, const double *mask, double scale, int64_t width), (s, mask, scale, width))

/* Turns the tile's products into t, and returns what they have yet to be multiplied by. */
static double cap_products(const ts_attention *attention, ts_attention_tile *tile) {
    int64_t count = tile->rows * tile->width;
    ts_run_affine(tile->s, 0, attention->scale, count, tile->x);
    ts_run_tanh(tile->x, attention->cap, count, tile->t, tile->slope);
    memcpy(tile->s, tile->t, (size_t)count * sizeof *tile->s);
    return attention->cap;
}

/* Each step has a loop of its own, since a short row's steps would wait for one another. */
static void work_out_p(ts_attention_tile *tile, bool has_lse) {
    int64_t width = tile->width;
    double sums[TS_TILE_ROWS];
    for (int64_t row = 0; row < tile->rows; row++) {
        tile->max[row] = ts_run_max(tile->s + row * width, width);
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        double shift = ts_shift_of_row(tile->max[row], (has_lse ? tile->lse : tile->max)[row]);
        ts_run_exp(tile->s + row * width, shift, width, tile->p + row * width);
    }
    int64_t rows = has_lse ? 0 : tile->rows;
    for (int64_t row = 0; row < rows; row++) {
        sums[row] = ts_run_sum(tile->p + row * width, width);
    }
    for (int64_t row = 0; row < rows; row++) {
        double *p = tile->p + row * width;
        ts_run_affine(p, 0, ts_normaliser_of(sums[row]), width, p);
    }
    for (int64_t row = 0; row < rows; row++) {
        tile->lse[row] = ts_shift_of_row(tile->max[row], tile->max[row]) + ts_log(sums[row]);
    }
}

void ts_tile_scores(const ts_attention *attention, ts_attention_tile *tile, int64_t head,
                    int64_t first) {
    int64_t dim = attention->dim;
    if (tile->kv_head != head / attention->group) {
        load_kv_head(attention, tile, head / attention->group);
    }
    tile->head = head;
    tile->first = first;
    tile->row = head * attention->q_len + first;
    tile->rows = ts_min(TS_TILE_ROWS, attention->q_len - first);
    tile->sight = ts_sight_of(attention, head / attention->heads);
    tile->width = ts_width_of_tile(&tile->sight, first);
    load_rows(attention->q, tile->row, tile->rows, dim, tile->q);
    if (attention->lse) {
        load_rows(attention->lse, tile->row, tile->rows, 1, tile->lse);
    }
    ts_product(TS_B_TRANSPOSED, tile->rows, tile->width, dim, tile->q, tile->k, tile->s);
    double factor = attention->cap > 0 ? cap_products(attention, tile) : attention->scale;
    for (int64_t row = 0; row < tile->rows; row++) {
        ts_tile_load_mask(attention, tile, row);
        finish_scores(tile->s + row * tile->width, tile->mask, factor, tile->width);
    }
    work_out_p(tile, attention->lse != NULL);
}

void ts_tile_output(const ts_attention *attention, ts_attention_tile *tile) {
    int64_t v_dim = attention->v_dim;
    if (attention->out) {
        load_rows(attention->out, tile->row, tile->rows, v_dim, tile->o);
    } else {
        ts_product(0, tile->rows, v_dim, tile->width, tile->p, tile->v, tile->o);
    }
}

void ts_tile_add_nonfinite(const ts_attention *attention, ts_attention_tile *tile) {
    int64_t v_dim = attention->v_dim;
    int64_t start = tile->kv_head * attention->kv_len * v_dim;
    for (int64_t i = 0; !tile->v_is_finite && i < tile->width * v_dim; i++) {
        double v =
            tile->v[i] == 0 ? ts_load(attention->v->dtype, attention->v->data, start + i) : 0;
        for (int64_t row = 0; !isfinite(v) && row < tile->rows; row++) {
            if (tile->s[row * tile->width + i / v_dim] != -INFINITY) {
                tile->o[row * v_dim + i % v_dim] += v;
            }
        }
    }
}

TS_INLINE void ds_loop(const double *restrict p, const double *restrict dp, double delta,
                       double scale, int64_t width, double *restrict ds) {
    for (int64_t j = 0; j < width; j++) {
        ds[j] = ts_ds_of(p[j], dp[j], delta, scale);
    }
}

TS_VECTORISED(work_out_ds, ds_loop,
              (const double *p, const double *dp, double delta, double scale, int64_t width,
               double *ds),
              (p, dp, delta, scale, width, ds))

/* Adds to dP what the NaNs and infinities of v make of it. */
static void spoil_dp(const ts_attention *attention, ts_attention_tile *tile) {
    int64_t v_dim = attention->v_dim;
    int64_t start = tile->kv_head * attention->kv_len * v_dim;
    for (int64_t i = 0; i < tile->width * v_dim; i++) {
        double v =
            tile->v[i] == 0 ? ts_load(attention->v->dtype, attention->v->data, start + i) : 0;
        for (int64_t row = 0; !isfinite(v) && row < tile->rows; row++) {
            tile->dp[row * tile->width + i / v_dim] += tile->dout[row * v_dim + i % v_dim] * v;
        }
    }
}

void ts_tile_backward(const ts_attention *attention, ts_attention_tile *tile) {
    int64_t v_dim = attention->v_dim;
    int64_t width = tile->width;
    load_rows(attention->dout, tile->row, tile->rows, v_dim, tile->dout);
    ts_product(TS_B_TRANSPOSED, tile->rows, width, v_dim, tile->dout, tile->v, tile->dp);
    if (!tile->v_is_finite) {
        spoil_dp(attention, tile);
        if (!attention->out) {
            ts_tile_add_nonfinite(attention, tile);
        }
    }
    for (int64_t i = 0; attention->cap > 0 && i < tile->rows * width; i++) {
        tile->sloped_p[i] = tile->p[i] == 0 ? 0 : tile->p[i] * tile->slope[i];
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        tile->delta[row] = ts_run_dot(tile->dout + row * v_dim, tile->o + row * v_dim, v_dim);
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        work_out_ds(tile->sloped_p + row * width, tile->dp + row * width, tile->delta[row],
                    attention->scale, width, tile->ds + row * width);
    }
}
