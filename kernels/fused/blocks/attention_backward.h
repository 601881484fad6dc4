/* Attention's backward pass. Each tile of scores is computed again, and then
 *
 *     P = exp(s - lse)      dP = dO V^T      delta = sum(dO O)      dS = P (dP - delta) scale
 *     dV += P^T dO          dK += dS^T Q     dQ += dS K
 *
 * and under a soft cap dS gains that cap's slope. P and dS are rounded to the storage dtype for the
 * last three products, and each query head's dK and dV before the heads are added. One block does
 * all the work of a KV head, so every sum has a fixed order and there are no atomics. */
#ifndef TS_KERNELS_FUSED_BLOCKS_ATTENTION_BACKWARD_H
#define TS_KERNELS_FUSED_BLOCKS_ATTENTION_BACKWARD_H

#include "kernels/fused/blocks/scores.h"

/* A block's scratch memory. */
typedef struct gradient_rooms {
    real *dq;
    real *head_dk, *head_dv; /* of one query head */
    real *dk, *dv;           /* of the heads so far */
} gradient_rooms;

/* One tile of a sum shaped like k or v. Its tiles lie one after another, whole, though a region may
 * stop short of a tile's last keys. */
TS_BLOCK_CODE tile key_sum(const ts_fused_attention *p, int64_t dim, const region *r, real *sums,
                           int64_t d) {
    int whole = piece_length(r->key, TS_SCORES_SIDE, p->kv_len);
    return tile_in(sums + r->key * ts_padded_length(dim) + d * whole, r->keys,
                   slice_length(dim, d));
}

TS_BLOCK_CODE void compute_delta(const ts_attention_backward *p, const region *r, per_thread delta,
                                 real *dout_room, real *out_room) {
    fill(delta, r->queries, 0);
    for (int64_t d = 0; d < p->forward.v_head_dim; d += TILE_SIDE) {
        tile dout = tile_in(dout_room, slice_length(p->forward.v_head_dim, d), r->queries);
        tile out = tile_in(out_room, dout.rows, r->queries);
        tile_load(dout, transposed(query_rows(&p->dout, r, d)));
        tile_load(out, transposed(query_rows(&p->forward.out, r, d)));
        for (int row = 0; row < dout.rows; row++) {
            TS_EACH_THREAD(t, r->queries) {
                int query = ts_thread(t);
                delta[t] =
                    real_fma(tile_row(dout, row)[query], tile_row(out, row)[query], delta[t]);
            }
        }
        ts_barrier();
    }
}

/* A masked entry has P = 0 whatever lse is, since an empty row's lse means nothing. */
TS_BLOCK_CODE void scores_to_weights(tile scores, per_thread lse) {
    for (int key = 0; key < scores.rows; key++) {
        real *s = tile_row(scores, key);
        TS_EACH_THREAD(t, scores.cols) {
            real score = s[ts_thread(t)];
            s[ts_thread(t)] = real_exp(score == -REAL_INFINITY ? score : score - lse[t]);
        }
    }
    ts_barrier();
}

TS_BLOCK_CODE void dp_to_ds(tile dp, tile weights, per_thread delta, real scale) {
    for (int key = 0; key < dp.rows; key++) {
        real *ds = tile_row(dp, key);
        const real *weight = tile_row(weights, key);
        TS_EACH_THREAD(t, dp.cols) {
            int query = ts_thread(t);
            ds[query] = weight[query] * (ds[query] - delta[t]) * scale;
        }
    }
    ts_barrier();
}

TS_BLOCK_CODE void find_slopes(tile tanhs, tile slopes) {
    for (int key = 0; key < tanhs.rows; key++) {
        TS_EACH_THREAD(t, tanhs.cols) {
            real value = tile_row(tanhs, key)[ts_thread(t)];
            tile_row(slopes, key)[ts_thread(t)] = real_fma(-value, value, (real)1);
        }
    }
}

TS_BLOCK_CODE void apply_slopes(tile ds, tile slopes) {
    for (int key = 0; key < ds.rows; key++) {
        TS_EACH_THREAD(t, ds.cols) {
            tile_row(ds, key)[ts_thread(t)] *= tile_row(slopes, key)[ts_thread(t)];
        }
    }
    ts_barrier();
}

TS_BLOCK_CODE void add_gradients(const ts_attention_backward *p, const region *r, tile weights,
                                 tile ds, gradient_rooms sums, real *spare_room) {
    const ts_fused_attention *f = &p->forward;
    for (int64_t d = 0; d < f->v_head_dim; d += TILE_SIDE) {
        tile dout = tile_in(spare_room, r->queries, slice_length(f->v_head_dim, d));
        tile_load(dout, query_rows(&p->dout, r, d));
        tile_multiply_add(&f->products, key_sum(f, f->v_head_dim, r, sums.head_dv, d),
                          as_it_is(weights), dout);
    }
    for (int64_t d = 0; d < f->head_dim; d += TILE_SIDE) {
        tile by_query = tile_in(spare_room, r->queries, slice_length(f->head_dim, d));
        tile by_key = tile_in(spare_room, r->keys, by_query.cols);
        tile_load(by_query, query_rows(&f->q, r, d));
        tile_multiply_add(&f->products, key_sum(f, f->head_dim, r, sums.head_dk, d), as_it_is(ds),
                          by_query);
        tile_load(by_key, key_rows(&f->k, r, d));
        tile_multiply_add(&f->products, query_sum(f->head_dim, r, sums.dq, d), transpose_of(by_key),
                          ds);
    }
}

/* Finishes dQ for a tile of queries, and adds their share to the head's dK and dV. */
TS_BLOCK_CODE void differentiate_queries(const ts_attention_backward *p, region r,
                                         gradient_rooms sums) {
    TS_SHARED real q_room[SLICE_AREA], dout_room[SLICE_AREA], spare_room[SLICE_AREA];
    TS_SHARED real weights_room[SCORES_AREA], ds_room[SCORES_AREA], slopes_room[SCORES_AREA];
    const ts_fused_attention *f = &p->forward;
    per_thread lse, delta;
    load_run(&f->lse, (r.batch * f->heads + r.head) * f->q_len + r.query, r.queries, lse);
    compute_delta(p, &r, delta, dout_room, spare_room);
    for (int64_t d = 0; d < f->head_dim; d += TILE_SIDE) {
        tile_clear(query_sum(f->head_dim, &r, sums.dq, d));
    }
    while (next_keys(&r)) {
        tile weights = tile_in(weights_room, r.keys, r.queries);
        tile ds = tile_in(ds_room, r.keys, r.queries);
        tile slopes = tile_in(slopes_room, r.keys, r.queries);
        begin_scores(f, &r, weights, spare_room, q_room);
        if (f->cap > 0) {
            find_slopes(weights, slopes);
        }
        finish_scores(f, &r, weights, spare_room);
        scores_to_weights(weights, lse);
        tile_round(weights, p->p_before_ds);
        multiply_rows(f, &r, f->v_head_dim, ds, &f->v, spare_room, &p->dout, dout_room);
        dp_to_ds(ds, weights, delta, (real)f->scale);
        if (f->cap > 0) {
            apply_slopes(ds, slopes);
        }
        tile_round(weights, f->storage);
        tile_round(ds, f->storage);
        add_gradients(p, &r, weights, ds, sums, spare_room);
    }
    for (int64_t d = 0; d < f->head_dim; d += TILE_SIDE) {
        tile_store(transposed(query_rows(&p->dq, &r, d)), query_sum(f->head_dim, &r, sums.dq, d));
    }
}

typedef enum key_step {
    CLEAR_SUMS,
    ADD_HEAD, /* round one head's sum, add it to the others, and clear it for the next */
    STORE_SUMS
} key_step;

TS_BLOCK_CODE void step_key_tile(key_step step, const ts_attention_backward *p, tile head, tile all,
                                 ts_matrix output) {
    if (step == CLEAR_SUMS) {
        tile_clear(head);
        tile_clear(all);
    } else if (step == ADD_HEAD) {
        tile_round(head, p->head_sums);
        TS_EACH_ITEM(i, all.rows * all.pitch) {
            all.data[i] += head.data[i];
            head.data[i] = 0;
        }
        ts_barrier();
    } else {
        tile_store(output, all);
    }
}

TS_BLOCK_CODE void step_key_sums(key_step step, const ts_attention_backward *p, int64_t batch,
                                 int64_t kv_head, gradient_rooms sums) {
    const ts_fused_attention *f = &p->forward;
    region r = {batch, 0, kv_head, 0, 0, 0, 0, 0, 0, 0, 0};
    for (; r.key < f->kv_len; r.key += TS_SCORES_SIDE) {
        r.keys = piece_length(r.key, TS_SCORES_SIDE, f->kv_len);
        for (int64_t d = 0; d < f->head_dim; d += TILE_SIDE) {
            step_key_tile(step, p, key_sum(f, f->head_dim, &r, sums.head_dk, d),
                          key_sum(f, f->head_dim, &r, sums.dk, d), key_rows(&p->dk, &r, d));
        }
        for (int64_t d = 0; d < f->v_head_dim; d += TILE_SIDE) {
            step_key_tile(step, p, key_sum(f, f->v_head_dim, &r, sums.head_dv, d),
                          key_sum(f, f->v_head_dim, &r, sums.dv, d), key_rows(&p->dv, &r, d));
        }
    }
}

TS_BLOCK_CODE void attention_backward_block(ts_thread_block block, const ts_attention_backward *p) {
    const ts_fused_attention *f = &p->forward;
    int64_t size = p->key_sums_size;
    real *own = (real *)p->key_sums + block.index * TS_KEY_SUM_COUNT * size;
    gradient_rooms sums = {(real *)f->query_sums + block.index * f->query_sums_size, own,
                           own + size, own + 2 * size, own + 3 * size};
    for (int64_t i = block.index; i < f->batch * p->kv_heads; i += block.count) {
        int64_t batch = i / p->kv_heads;
        int64_t kv_head = i % p->kv_heads;
        step_key_sums(CLEAR_SUMS, p, batch, kv_head, sums);
        for (int64_t head = kv_head * f->group; head < (kv_head + 1) * f->group; head++) {
            for (int64_t query = 0; query < f->q_len; query += TS_SCORES_SIDE) {
                differentiate_queries(p, region_at(f, batch, head, query), sums);
            }
            step_key_sums(ADD_HEAD, p, batch, kv_head, sums);
        }
        step_key_sums(STORE_SUMS, p, batch, kv_head, sums);
    }
}

#endif
