/* Attention's forward pass, as in FlashAttention-2. A block takes a tile of queries and walks along
 * the keys, keeping for each query
 *
 *     top     the largest score so far
 *     total   the sum of P = exp(s - top)
 *     O       the sum of P v, with P first rounded to the storage dtype
 *
 * and rescaling the last two whenever `top` rises. Then out = O / total, lse = top + log(total). */
#ifndef TS_KERNELS_FUSED_BLOCKS_ATTENTION_H
#define TS_KERNELS_FUSED_BLOCKS_ATTENTION_H

#include "kernels/fused/blocks/scores.h"

/* Turns scores into P, and gives the factor by which the earlier sums shrink. A NaN score passes
 * the maximum by, and reaches the result through `total`. */
TS_BLOCK_CODE void advance_softmax(tile scores, per_thread top, per_thread total,
                                   per_thread shrink) {
    per_thread old_top;
    TS_EACH_THREAD(t, scores.cols) {
        old_top[t] = top[t];
    }
    for (int key = 0; key < scores.rows; key++) {
        const real *s = tile_row(scores, key);
        TS_EACH_THREAD(t, scores.cols) {
            top[t] = combine(TS_MAXIMUM, s[ts_thread(t)], top[t]);
        }
    }
    TS_EACH_THREAD(t, scores.cols) {
        shrink[t] = real_exp(old_top[t] - top[t]);
        total[t] *= shrink[t];
    }
    for (int key = 0; key < scores.rows; key++) {
        real *s = tile_row(scores, key);
        TS_EACH_THREAD(t, scores.cols) {
            s[ts_thread(t)] = real_exp(s[ts_thread(t)] - top[t]);
            total[t] += s[ts_thread(t)];
        }
    }
    ts_barrier();
}

/* O^T = shrink O^T + V^T P^T */
TS_BLOCK_CODE void add_values(const ts_fused_attention *p, const region *r, tile weights,
                              per_thread shrink, real *sums, real *v_room) {
    for (int64_t d = 0; d < p->v_head_dim; d += TILE_SIDE) {
        tile sum = query_sum(p->v_head_dim, r, sums, d);
        for (int row = 0; row < sum.rows; row++) {
            real *o = tile_row(sum, row);
            TS_EACH_THREAD(t, sum.cols) {
                o[ts_thread(t)] *= shrink[t];
            }
        }
        tile v = tile_in(v_room, r->keys, sum.rows);
        tile_load(v, key_rows(&p->v, r, d));
        tile_multiply_add(&p->products, sum, transpose_of(v), weights);
    }
}

/* A query that sees no key has total = 0, and gets out = 0 and lse = -inf. */
TS_BLOCK_CODE void finish_queries(const ts_fused_attention *p, const region *r, per_thread top,
                                  per_thread total, real *sums) {
    for (int64_t d = 0; d < p->v_head_dim; d += TILE_SIDE) {
        tile sum = query_sum(p->v_head_dim, r, sums, d);
        for (int row = 0; row < sum.rows; row++) {
            real *o = tile_row(sum, row);
            TS_EACH_THREAD(t, sum.cols) {
                o[ts_thread(t)] = total[t] == 0 ? 0 : o[ts_thread(t)] / total[t];
            }
        }
        ts_barrier();
        tile_store(transposed(query_rows(&p->out, r, d)), sum);
    }
    if (p->lse.present) {
        TS_EACH_THREAD(t, r->queries) {
            top[t] += real_log(total[t]);
        }
        store_run(&p->lse, (r->batch * p->heads + r->head) * p->q_len + r->query, r->queries, top);
    }
}

TS_BLOCK_CODE void attend(const ts_fused_attention *p, region r, real *sums) {
    TS_SHARED real q_room[SLICE_AREA], spare_room[SLICE_AREA], scores_room[SCORES_AREA];
    per_thread top, total, shrink;
    /* Finite, so that a score of -inf never meets another. */
    fill(top, r.queries, -REAL_MAX);
    fill(total, r.queries, 0);
    for (int64_t d = 0; d < p->v_head_dim; d += TILE_SIDE) {
        tile_clear(query_sum(p->v_head_dim, &r, sums, d));
    }
    while (next_keys(&r)) {
        tile scores = tile_in(scores_room, r.keys, r.queries);
        begin_scores(p, &r, scores, spare_room, q_room);
        finish_scores(p, &r, scores, spare_room);
        advance_softmax(scores, top, total, shrink);
        tile_round(scores, p->storage);
        add_values(p, &r, scores, shrink, sums, spare_room);
    }
    finish_queries(p, &r, top, total, sums);
}

TS_BLOCK_CODE void attention_block(ts_thread_block block, const ts_fused_attention *p) {
    real *sums = (real *)p->query_sums + block.index * p->query_sums_size;
    int64_t tiles = ts_pieces(p->q_len, TS_SCORES_SIDE);
    for (int64_t i = block.index; i < p->batch * p->heads * tiles; i += block.count) {
        int64_t head = i / tiles;
        attend(p, region_at(p, head / p->heads, head % p->heads, i % tiles * TS_SCORES_SIDE), sums);
    }
}

#endif
