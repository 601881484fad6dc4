/* What attention's two passes share: a tile of scores, which is all of them that ever exists.
 *
 * Tiles of scores are transposed, with a row for each key and a column for each query. A query then
 * belongs to one thread, which needs no help to find its maximum or its sum. A `dim`, which is
 * head_dim or v_head_dim, is cut into slices of TILE_SIDE, so it may have any length. */
#ifndef TS_KERNELS_FUSED_BLOCKS_SCORES_H
#define TS_KERNELS_FUSED_BLOCKS_SCORES_H

#include "kernels/fused/tiles.h"

enum {
    SCORES_AREA = TS_SCORES_SIDE * TS_SCORES_SIDE,
    SLICE_AREA = TS_SCORES_SIDE * TILE_SIDE
};

/* Some queries of one head, and some of their keys. */
typedef struct window {
    int64_t batch, head, kv_head;
    int64_t query, key; /* the first of each */
    int queries, keys;
} window;

TS_BLOCK_CODE window window_at(const ts_attention *p, int64_t batch, int64_t head, int64_t query) {
    window w = {batch, head, head / p->group, query, 0, 0, 0};
    w.queries = piece_length(query, TS_SCORES_SIDE, p->q_len);
    return w;
}

/* Moves on to the next keys, and says whether any of the queries can see them. */
TS_BLOCK_CODE bool next_keys(const ts_attention *p, window *w) {
    w->key += w->keys;
    w->keys = piece_length(w->key, TS_SCORES_SIDE, p->kv_len);
    return w->keys > 0 && w->key < w->query + w->queries + p->diagonal;
}

/* The window's part of a tensor shaped like q, or like k, from column `d` onward. */
TS_BLOCK_CODE ts_matrix query_rows(const ts_matrices *stack, const window *w, int64_t d) {
    return matrix_from(matrix_in(stack, w->batch, w->head), w->query, d);
}

TS_BLOCK_CODE ts_matrix key_rows(const ts_matrices *stack, const window *w, int64_t d) {
    return matrix_from(matrix_in(stack, w->batch, w->kv_head), w->key, d);
}

TS_BLOCK_CODE int slice_length(int64_t dim, int64_t d) {
    return piece_length(d, TILE_SIDE, dim);
}

/* One slice of a sum that has a row for each of `dim` and a column for each query. */
TS_BLOCK_CODE tile query_sum(int64_t dim, const window *w, real *sums, int64_t d) {
    return tile_in(sums + d * ts_tile_pitch(w->queries), slice_length(dim, d), w->queries);
}

/* into = (keys' rows) (queries' rows)^T, as in K Q^T and V dO^T. `query_room` is kept from one
 * window's keys to the next, so a single slice is loaded only once. */
TS_BLOCK_CODE void multiply_rows(const ts_attention *p, const window *w, int64_t dim, tile into,
                                 const ts_matrices *by_key, real *key_room,
                                 const ts_matrices *by_query, real *query_room) {
    tile_clear(into);
    for (int64_t d = 0; d < dim; d += TILE_SIDE) {
        tile left = tile_in(key_room, w->keys, slice_length(dim, d));
        tile right = tile_in(query_room, left.cols, w->queries);
        tile_load(left, key_rows(by_key, w, d));
        if (w->key == 0 || dim > TILE_SIDE) {
            tile_load(right, transposed(query_rows(by_query, w, d)));
        }
        tile_multiply_add(&p->products, into, as_it_is(left), right);
    }
}

/* s = scale q k + mask, or -inf past the causal diagonal. No barrier follows: until there is one,
 * each thread may use only its own query's column. */
TS_BLOCK_CODE void compute_scores(const ts_attention *p, const window *w, tile scores,
                                  real *spare_room, real *q_room) {
    multiply_rows(p, w, p->head_dim, scores, &p->k, spare_room, &p->q, q_room);
    tile mask = tile_in(spare_room, w->keys, w->queries);
    bool masked = p->mask.present;
    if (masked) {
        tile_load(mask, transposed(query_rows(&p->mask, w, w->key)));
    }
    real scale = (real)p->scale;
    for (int key = 0; key < w->keys; key++) {
        real *s = tile_row(scores, key);
        const real *added = tile_row(mask, key);
        int64_t first_to_see = w->key + key - p->diagonal - w->query;
        int hidden = first_to_see < 0 ? 0 : piece_length(0, w->queries, first_to_see);
        TS_EACH_THREAD(t, w->queries) {
            int query = ts_thread(t);
            real score = real_fma(s[query], scale, masked ? added[query] : 0);
            s[query] = query < hidden ? -REAL_INFINITY : score;
        }
    }
}

#endif
