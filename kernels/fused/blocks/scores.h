/* What attention's two passes share: a tile of scores, which is all of them that ever exists.
 *
 * Tiles of scores are transposed, with a row for each key and a column for each query. A query then
 * belongs to one thread, which needs no help to find its maximum or its sum. A `dim`, which is
 * head_dim or v_head_dim, is cut into slices of TILE_SIDE, so it may have any length. */
#ifndef TS_KERNELS_FUSED_BLOCKS_SCORES_H
#define TS_KERNELS_FUSED_BLOCKS_SCORES_H

#include "kernels/fused/primitives/tiles.h"

enum {
    SCORES_AREA = TS_SCORES_SIDE * TS_SCORES_SIDE,
    SLICE_AREA = TS_SCORES_SIDE * TILE_SIDE
};

/* Some queries of one head, and some of their keys. */
typedef struct region {
    int64_t batch, head, kv_head;
    int64_t query, key; /* the first of each */
    int queries, keys;
    int64_t q_length;           /* of this sequence: no later query sees anything */
    int64_t diagonal;           /* query i lies across from key i + diagonal */
    int64_t first_key, end_key; /* all that these queries see lies between */
} region;

TS_BLOCK_CODE int64_t within(int64_t value, int64_t most) {
    return value < 0 ? 0 : value > most ? most : value;
}

/* A plan cannot read the lengths, so it is here that they are kept inside the tensors. */
TS_BLOCK_CODE int64_t length_of(const ts_view *lengths, int64_t batch, int64_t padded) {
    return lengths->present ? within(load_integer(lengths, batch), padded) : padded;
}

/* Its keys start on a whole tile, as their sums in the backward pass do. */
TS_BLOCK_CODE region region_at(const ts_fused_attention *p, int64_t batch, int64_t head,
                               int64_t query) {
    int64_t q_length = length_of(&p->q_lengths, batch, p->q_len);
    int64_t kv_length = length_of(&p->kv_lengths, batch, p->kv_len);
    int64_t diagonal = p->bottom_right ? kv_length - q_length : 0;
    int64_t first = within(query + diagonal - p->behind, kv_length) & -TS_SCORES_SIDE;
    int queries = piece_length(query, TS_SCORES_SIDE, p->q_len);
    int64_t end = query < q_length ? within(query + queries + diagonal + p->ahead, kv_length) : 0;
    region r = {batch, head,     head / p->group, query, first, queries,
                0,     q_length, diagonal,        first, end};
    return r;
}

/* Moves on to the next keys, and says whether any of the queries can see them. */
TS_BLOCK_CODE bool next_keys(region *r) {
    r->key += r->keys;
    r->keys = piece_length(r->key, TS_SCORES_SIDE, r->end_key);
    return r->keys > 0;
}

/* The region's part of a tensor shaped like q, or like k, from column `d` onward. */
TS_BLOCK_CODE ts_matrix query_rows(const ts_matrices *stack, const region *r, int64_t d) {
    return matrix_from(matrix_in(stack, r->batch, r->head), r->query, d);
}

TS_BLOCK_CODE ts_matrix key_rows(const ts_matrices *stack, const region *r, int64_t d) {
    return matrix_from(matrix_in(stack, r->batch, r->kv_head), r->key, d);
}

TS_BLOCK_CODE int slice_length(int64_t dim, int64_t d) {
    return piece_length(d, TILE_SIDE, dim);
}

/* One slice of a sum that has a row for each of `dim` and a column for each query. */
TS_BLOCK_CODE tile query_sum(int64_t dim, const region *r, real *sums, int64_t d) {
    return tile_in(sums + d * ts_tile_pitch(r->queries), slice_length(dim, d), r->queries);
}

/* into = (keys' rows) (queries' rows)^T, as in K Q^T and V dO^T. `query_room` is kept from one
 * region's keys to the next, so a single slice is loaded only once. */
TS_BLOCK_CODE void multiply_rows(const ts_fused_attention *p, const region *r, int64_t dim,
                                 tile into, const ts_matrices *by_key, real *key_room,
                                 const ts_matrices *by_query, real *query_room) {
    tile_clear(into);
    for (int64_t d = 0; d < dim; d += TILE_SIDE) {
        tile left = tile_in(key_room, r->keys, slice_length(dim, d));
        tile right = tile_in(query_room, left.cols, r->queries);
        tile_load(left, key_rows(by_key, r, d));
        if (r->key == r->first_key || dim > TILE_SIDE) {
            tile_load(right, transposed(query_rows(by_query, r, d)));
        }
        tile_multiply_add(&p->products, into, as_it_is(left), right);
    }
}

/* Writes q k, or under a cap t = tanh(scale q k / cap). No barrier follows this or finish_scores:
 * until there is one, each thread may use only its own query's column. */
TS_BLOCK_CODE void begin_scores(const ts_fused_attention *p, const region *r, tile scores,
                                real *spare_room, real *q_room) {
    multiply_rows(p, r, p->head_dim, scores, &p->k, spare_room, &p->q, q_room);
    real scale = (real)p->scale;
    real cap = (real)p->cap;
    for (int key = 0; p->cap > 0 && key < r->keys; key++) {
        real *s = tile_row(scores, key);
        TS_EACH_THREAD(t, r->queries) {
            s[ts_thread(t)] = real_tanh(s[ts_thread(t)] * scale / cap);
        }
    }
}

/* s = scale q k + mask, or cap t + mask, or -inf for a key out of sight. */
TS_BLOCK_CODE void finish_scores(const ts_fused_attention *p, const region *r, tile scores,
                                 real *spare_room) {
    tile mask = tile_in(spare_room, r->keys, r->queries);
    bool masked = p->mask.present;
    if (masked) {
        tile_load(mask, transposed(query_rows(&p->mask, r, r->key)));
    }
    real gain = (real)(p->cap > 0 ? p->cap : p->scale);
    int64_t live = within(r->q_length - r->query, r->queries);
    for (int key = 0; key < r->keys; key++) {
        real *s = tile_row(scores, key);
        const real *added = tile_row(mask, key);
        int64_t across = r->key + key - r->diagonal - r->query;
        int first_to_see = (int)within(across - p->ahead, live);
        int end_to_see = (int)within(across + p->behind + 1, live);
        TS_EACH_THREAD(t, r->queries) {
            int query = ts_thread(t);
            real score = real_fma(s[query], gain, masked ? added[query] : 0);
            s[query] = query < first_to_see || query >= end_to_see ? -REAL_INFINITY : score;
        }
    }
}

#endif
