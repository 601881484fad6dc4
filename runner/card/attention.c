/* Attention on a card, a chunk of query rows at a time: kernels/ops/attention/reference.h has the
 * formulas. Each product is made in three views: for the reference, and for its two floors. */
#include "core/op_operands.h"
#include "kernels/ops/attention/reference.h"
#include "kernels/ops/describe.h"
#include "runner/card/case.h"

enum {
    VIEWS = TS_TERM_SQUARES + 1
};

/* One product in each view. Those that are not wanted are NULL. */
typedef struct viewed {
    double *as[VIEWS];
} viewed;

typedef struct solving {
    ts_card_case *c;
    ts_attention attention;
    int64_t heads; /* query heads, in all sequences */
    double *q, *k, *v, *dout;

    ts_card_rows rows; /* of the chunk in hand */
    int64_t chunk_heads;

    viewed out, dq;
    viewed dk, dv; /* each query head's share */
} solving;

static viewed take_viewed(const solving *s, int views, int64_t rows, int64_t cols) {
    viewed it = {0};
    for (int i = 0; i < views; i++) {
        it.as[i] = ts_card_doubles(s->c, s->heads * rows * cols);
    }
    return it;
}

static double *take_for_each_row(const solving *s) {
    return ts_card_doubles(s->c, s->heads * s->attention.q_len);
}

static const ts_sight *send_sights(const solving *s) {
    int64_t count = s->heads / s->attention.heads;
    ts_sight *sights = TS_TAKE(s->c->arena, ts_sight, count);
    for (int64_t i = 0; i < count; i++) {
        sights[i] = ts_sight_of(&s->attention, i);
    }
    return ts_device_upload(s->c->device, sights, (size_t)count * sizeof *sights);
}

/* `q` is the number of that input, which k, v and the mask follow. */
static solving solving_start(ts_card_case *c, ts_attention attention, int q) {
    solving s = {c, attention, attention.kv_heads * attention.group};
    s.q = ts_card_values_of(c, q + TS_SDPA_Q);
    s.k = ts_card_values_of(c, q + TS_SDPA_K);
    s.v = ts_card_values_of(c, q + TS_SDPA_V);
    s.rows = (ts_card_rows){.q_len = attention.q_len,
                            .kv_len = attention.kv_len,
                            .dim = attention.dim,
                            .v_dim = attention.v_dim,
                            .heads = attention.heads,
                            .scale = attention.scale,
                            .sights = send_sights(&s),
                            .mask = ts_card_input(c, q + TS_SDPA_MASK)};
    memcpy(s.rows.mask_strides, attention.mask.strides, sizeof s.rows.mask_strides);
    s.rows.max = take_for_each_row(&s);
    s.rows.lse = take_for_each_row(&s);
    s.rows.normalisers = take_for_each_row(&s);
    s.rows.exponents = take_for_each_row(&s);
    return s;
}

/* The chunk's rows of a tensor that is shaped like q. */
static ts_card_matrices by_query(const solving *s, double *data, int64_t dim) {
    ts_card_matrices it = ts_card_dense(data + s->rows.first_row * dim, s->attention.q_len, dim);
    it.first = s->rows.first_head;
    return it;
}

/* For each of the chunk's heads, a matrix that `share` query heads have in common. */
static ts_card_matrices by_key(const solving *s, double *data, int64_t dim, int64_t share) {
    ts_card_matrices it = ts_card_dense(data, s->attention.kv_len, dim);
    it.first = s->rows.first_head;
    it.share = share;
    return it;
}

static ts_card_matrices by_score(const solving *s, double *data) {
    return ts_card_dense(data, s->rows.rows, s->attention.kv_len);
}

/* scores = queries . keys^T */
static void multiply_rows(const solving *s, double *queries, double *keys, int64_t dim,
                          double *scores) {
    ts_card_product p = {
        by_query(s, queries, dim), ts_card_transposed(by_key(s, keys, dim, s->attention.group)),
        by_score(s, scores),       s->rows.rows,
        s->attention.kv_len,       dim,
        TS_PRODUCT_BLOCK};
    ts_card_multiply(s->c, s->chunk_heads, &p);
}

/* sums = weights . keys */
static void sum_over_keys(const solving *s, double *weights, double *keys, int64_t dim,
                          viewed sums) {
    for (int view = 0; view < VIEWS && sums.as[view]; view++) {
        ts_card_product p = {by_score(s, weights),
                             by_key(s, keys, dim, s->attention.group),
                             by_query(s, sums.as[view], dim),
                             s->rows.rows,
                             dim,
                             s->attention.kv_len,
                             TS_PRODUCT_BLOCK,
                             view};
        ts_card_multiply(s->c, s->chunk_heads, &p);
    }
}

/* shares += weights^T . queries, a tile of rows at a time as on the host. */
static void sum_over_queries(const solving *s, double *weights, double *queries, int64_t dim,
                             viewed shares) {
    for (int view = 0; view < VIEWS; view++) {
        ts_card_product p = {ts_card_transposed(by_score(s, weights)),
                             by_query(s, queries, dim),
                             by_key(s, shares.as[view], dim, 1),
                             s->attention.kv_len,
                             dim,
                             s->rows.rows,
                             TS_TILE_ROWS,
                             view,
                             s->rows.first_row > 0};
        ts_card_multiply(s->c, s->chunk_heads, &p);
    }
}

static void on_rows(const solving *s, ts_card_kernel kernel) {
    ts_device_launch(s->c->device, kernel, s->chunk_heads * s->rows.rows, &s->rows);
}

static void on_scores(const solving *s, ts_card_kernel kernel) {
    ts_device_launch(s->c->device, kernel, s->chunk_heads * s->rows.rows * s->rows.kv_len,
                     &s->rows);
}

static void solve_chunk(const solving *s) {
    const ts_card_rows *rows = &s->rows;
    int64_t dim = s->attention.dim;
    int64_t v_dim = s->attention.v_dim;
    multiply_rows(s, s->q, s->k, dim, rows->p);
    on_scores(s, TS_CARD_scores);
    on_rows(s, TS_CARD_row_max);
    on_scores(s, TS_CARD_exponentials);
    if (!rows->has_lse) {
        on_rows(s, TS_CARD_row_sum);
        on_scores(s, TS_CARD_normalise);
    }
    sum_over_keys(s, rows->p, s->v, v_dim, s->out);
    sum_over_keys(s, rows->p, s->k, dim, (viewed){{rows->dq_shares}});
    on_rows(s, TS_CARD_row_facts);
    if (s->dout) {
        multiply_rows(s, s->dout, s->v, v_dim, rows->ds);
        on_scores(s, TS_CARD_ds);
        sum_over_keys(s, rows->ds, s->k, dim, s->dq);
        sum_over_queries(s, rows->ds, s->q, dim, s->dk);
        sum_over_queries(s, rows->p, s->dout, v_dim, s->dv);
    }
}

/* A chunk is some whole heads, or some whole tiles of one head. Its scores take a small share of
 * the card, so that many jobs fit on one. */
static void solve_chunks(solving *s) {
    const size_t chunks_on_card = 512;
    int64_t most_scores = (int64_t)(s->c->device->total_bytes / chunks_on_card / sizeof(double));
    int64_t q_len = s->attention.q_len;
    int64_t most_rows = most_scores / s->attention.kv_len;
    int64_t heads = ts_min(s->heads, ts_max(1, most_rows / q_len));
    int64_t rows = most_rows >= q_len ? q_len : ts_max(1, most_rows / TS_TILE_ROWS) * TS_TILE_ROWS;
    int64_t scores = heads * ts_min(rows, q_len) * s->attention.kv_len;
    ts_device_mark mark = s->c->device->next;
    s->rows.p = ts_card_doubles(s->c, scores);
    s->rows.ds = s->dout ? ts_card_doubles(s->c, scores) : NULL;
    for (int64_t head = 0; head < s->heads; head += heads) {
        for (int64_t row = 0; row < q_len; row += rows) {
            s->rows.first_head = head;
            s->rows.first_row = row;
            s->rows.rows = ts_min(rows, q_len - row);
            s->chunk_heads = ts_min(heads, s->heads - head);
            solve_chunk(s);
        }
    }
    s->c->device->next = mark;
}

static void keep(ts_card_case *c, int output, viewed product) {
    c->reference[output] = product.as[TS_TERM_VALUES];
    c->sums[output] = (ts_term_sums){product.as[TS_TERM_SQUARES], product.as[TS_TERM_MAGNITUDES]};
}

static void keep_exponent(const solving *s) {
    s->c->extremes.exponent = ts_card_read_largest(s->c, (ts_card_array){s->rows.exponents, TS_F64},
                                                   s->heads * s->attention.q_len);
}

static void solve_forward(ts_card_case *c) {
    solving s = solving_start(c, ts_attention_of_forward(&c->problem), TS_SDPA_Q);
    s.out = take_viewed(&s, VIEWS, s.attention.q_len, s.attention.v_dim);
    s.rows.p_squares = take_for_each_row(&s);
    solve_chunks(&s);
    keep(c, TS_SDPA_OUT, s.out);
    keep(c, TS_SDPA_LSE,
         (viewed){{[TS_TERM_VALUES] = s.rows.lse, [TS_TERM_SQUARES] = s.rows.p_squares}});
    keep_exponent(&s);
}

const ts_card_op ts_card_sdpa = {&ts_sdpa, NULL, solve_forward};

static void save(const ts_card_case *c, const double *values, int input) {
    ts_card_narrow p = {values, ts_card_input(c, input), input == TS_SDPAB_LSE};
    ts_device_launch(c->device, TS_CARD_narrow, ts_tensor_count(&c->problem.inputs[input]), &p);
}

static void derive_saved(ts_card_case *c, unsigned which) {
    solving s = solving_start(c, ts_attention_of_backward(&c->problem), TS_SDPAB_Q);
    s.out = take_viewed(&s, 1, s.attention.q_len, s.attention.v_dim);
    solve_chunks(&s);
    if (which >> TS_SDPAB_OUT & 1) {
        save(c, s.out.as[TS_TERM_VALUES], TS_SDPAB_OUT);
    }
    if (which >> TS_SDPAB_LSE & 1) {
        save(c, s.rows.lse, TS_SDPAB_LSE);
    }
}

static void keep_sum_of_shares(const solving *s, int output, viewed shares, int64_t dim) {
    int64_t size = s->attention.kv_len * dim;
    int64_t count = s->attention.kv_heads * size;
    double *squares = ts_card_doubles(s->c, count);
    viewed sums;
    for (int view = 0; view < VIEWS; view++) {
        sums.as[view] = ts_card_doubles(s->c, count);
        ts_card_shares p = {shares.as[view], s->attention.group, size, sums.as[view],
                            view == TS_TERM_VALUES ? squares : NULL};
        ts_device_launch(s->c->device, TS_CARD_add_shares, count, &p);
    }
    keep(s->c, output, sums);
    s->c->sums[output].shares = squares;
}

static void solve_backward(ts_card_case *c) {
    solving s = solving_start(c, ts_attention_of_backward(&c->problem), TS_SDPAB_Q);
    const ts_attention *attention = &s.attention;
    s.rows.dout = s.dout = ts_card_values_of(c, TS_SDPAB_DOUT);
    s.rows.delta = take_for_each_row(&s);
    s.rows.dq_shares = ts_card_doubles(c, ts_tensor_count(attention->q));
    s.rows.has_lse = attention->lse != NULL;
    s.rows.lse = attention->lse ? ts_card_values_of(c, TS_SDPAB_LSE) : s.rows.lse;
    s.out = take_viewed(&s, attention->out ? 0 : 1, attention->q_len, attention->v_dim);
    s.rows.out = attention->out ? ts_card_values_of(c, TS_SDPAB_OUT) : s.out.as[TS_TERM_VALUES];
    s.dq = take_viewed(&s, VIEWS, attention->q_len, attention->dim);
    s.dk = take_viewed(&s, VIEWS, attention->kv_len, attention->dim);
    s.dv = take_viewed(&s, VIEWS, attention->kv_len, attention->v_dim);
    solve_chunks(&s);
    keep(c, TS_SDPAB_DQ, s.dq);
    c->sums[TS_SDPAB_DQ].shares = s.rows.dq_shares;
    keep_sum_of_shares(&s, TS_SDPAB_DK, s.dk, attention->dim);
    keep_sum_of_shares(&s, TS_SDPAB_DV, s.dv, attention->v_dim);
    keep_exponent(&s);
}

const ts_card_op ts_card_sdpa_backward = {&ts_sdpa_backward, derive_saved, solve_backward};
