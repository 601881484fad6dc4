/* The steps of attention's reference between its matrix products. */
#ifndef TS_RUNNER_DEVICE_MODULE_ATTENTION_CUH
#define TS_RUNNER_DEVICE_MODULE_ATTENTION_CUH

#include "kernels/ops/math/exp_log.h"
#include "kernels/ops/math/ordered_sums.h"
#include "runner/device/module/arrays.cuh"

typedef struct query {
    int64_t head, row;
    int64_t number; /* counted through all heads */
} query;

TS_DEVICE query query_of(const ts_card_rows *p, int64_t item) {
    int64_t head = p->first_head + item / p->rows;
    int64_t row = p->first_row + item % p->rows;
    return {head, row, head * p->q_len + row};
}

/* The order of a sum depends on its length, so each row is as long as the host takes it to be. */
TS_DEVICE int64_t width_of(const ts_card_rows *p, query q) {
    return ts_width_of_tile(&p->sights[q.head / p->heads], q.row - q.row % TS_TILE_ROWS);
}

TS_DEVICE double mask_of(const ts_card_rows *p, query q, int64_t key) {
    const ts_sight *sight = &p->sights[q.head / p->heads];
    if (key < q.row + sight->low || key >= ts_end_of_sight(sight, q.row)) {
        return -INFINITY;
    }
    const int64_t *strides = p->mask_strides;
    int64_t at = q.head / p->heads * strides[0] + q.head % p->heads * strides[1] +
                 q.row * strides[2] + key * strides[3];
    return p->mask.data ? load(p->mask, at) : 0;
}

TS_DEVICE void scores_item(const ts_card_rows *p, int64_t at) {
    double mask = mask_of(p, query_of(p, at / p->kv_len), at % p->kv_len);
    p->p[at] = ts_score_of(p->p[at], p->scale, mask);
}

TS_DEVICE void row_max_item(const ts_card_rows *p, int64_t item) {
    query q = query_of(p, item);
    double max = -INFINITY;
    for (int64_t key = 0, width = width_of(p, q); key < width; key++) {
        max = ts_larger(max, p->p[item * p->kv_len + key]);
    }
    p->max[q.number] = max;
}

TS_DEVICE void exponentials_item(const ts_card_rows *p, int64_t at) {
    int64_t number = query_of(p, at / p->kv_len).number;
    double max = p->max[number];
    p->p[at] = ts_exp(p->p[at] - ts_shift_of_row(max, p->has_lse ? p->lse[number] : max));
}

TS_DEVICE double dot(const double *x, const double *y, int64_t count) {
    return ts_sum_terms(TS_TERM_X_TIMES_Y, TS_NO_TERM, x, 0, y, count).first;
}

TS_DEVICE void row_sum_item(const ts_card_rows *p, int64_t item) {
    query q = query_of(p, item);
    const double *row = p->p + item * p->kv_len;
    double sum = ts_sum_terms(TS_TERM_X, TS_NO_TERM, row, 0, row, width_of(p, q)).first;
    p->normalisers[q.number] = ts_normaliser_of(sum);
    p->lse[q.number] = ts_shift_of_row(p->max[q.number], p->max[q.number]) + ts_log(sum);
}

TS_DEVICE void normalise_item(const ts_card_rows *p, int64_t at) {
    p->p[at] *= p->normalisers[query_of(p, at / p->kv_len).number];
}

TS_DEVICE void row_facts_item(const ts_card_rows *p, int64_t item) {
    query q = query_of(p, item);
    const double *row = p->p + item * p->kv_len;
    p->exponents[q.number] = ts_exponent_size(p->max[q.number], p->lse[q.number]);
    if (p->p_squares) {
        p->p_squares[q.number] = dot(row, row, width_of(p, q));
    }
    if (p->dout) {
        int64_t start = q.number * p->v_dim;
        p->delta[q.number] = dot(p->dout + start, p->out + start, p->v_dim);
        double of_delta = ts_delta_share(p->dout + start, p->out + start, p->v_dim, p->scale);
        for (int64_t at = q.number * p->dim; at < (q.number + 1) * p->dim; at++) {
            p->dq_shares[at] = p->dq_shares[at] * p->dq_shares[at] * of_delta;
        }
    }
}

TS_DEVICE void ds_item(const ts_card_rows *p, int64_t at) {
    double delta = p->delta[query_of(p, at / p->kv_len).number];
    p->ds[at] = ts_ds_of(p->p[at], p->ds[at], delta, p->scale);
}

TS_DEVICE void add_shares_item(const ts_card_shares *p, int64_t index) {
    const double *first = p->shares + index / p->size * p->group * p->size + index % p->size;
    double sum = 0;
    double squares = 0;
    for (int64_t member = 0; member < p->group; member++) {
        double share = first[member * p->size];
        sum += share;
        squares += share * share;
    }
    p->sum[index] = sum;
    if (p->squares) {
        p->squares[index] = squares;
    }
}

#endif
