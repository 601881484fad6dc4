/* softmax, log_softmax and softmax's backward pass. The maximum and the sum of exponentials come
 * from one pass over the row: the online method of Milakov and Gimelshein. */
#ifndef TS_KERNELS_FUSED_BLOCKS_SOFTMAX_H
#define TS_KERNELS_FUSED_BLOCKS_SOFTMAX_H

#include "kernels/fused/blocks/sum.h"

typedef struct normaliser {
    real top; /* the maximum, NaN aside */
    real sum; /* of exp(x - top); NaN if any x is */
} normaliser;

/* The maximum starts at the lowest finite number, so that a logit of -inf never meets another. */
TS_BLOCK_CODE normaliser row_normaliser(ts_thread_block block, const ts_view *view, int64_t start,
                                        int64_t cols) {
    per_thread x, top, sum, smaller;
    fill(top, block.threads, -REAL_MAX);
    fill(sum, block.threads, 0);
    int first_count = piece_length(0, block.threads, cols);
    if (first_count > 0) {
        load_run(view, start, first_count, x);
    }
    /* A thread's first term is exp(0), and needs no exponential. */
    TS_EACH_THREAD(t, first_count) {
        real first = x[t] >= -REAL_MAX ? 1 : 0;
        sum[t] = x[t] != x[t] ? x[t] : first;
        top[t] = x[t] > top[t] ? x[t] : top[t];
    }
    for (int64_t col = block.threads; col < cols; col += block.threads) {
        int count = piece_length(col, block.threads, cols);
        load_run(view, start + col, count, x);
        /* One exponential: it is either the new term, or the old sum's rescaling. */
        TS_EACH_THREAD(t, count) {
            smaller[t] = -real_abs(x[t] - top[t]);
        }
        exp_each(smaller, count, 0, 1);
        TS_EACH_THREAD(t, count) {
            bool rises = x[t] > top[t];
            sum[t] = real_fma(sum[t], rises ? smaller[t] : 1, rises ? 1 : smaller[t]);
            top[t] = rises ? x[t] : top[t];
        }
    }
    TS_EACH_THREAD(t, block.threads) {
        x[t] = top[t];
    }
    normaliser row;
    row.top = block_reduce(block, TS_MAXIMUM, x);
    exp_each(top, block.threads, row.top, 1);
    TS_EACH_THREAD(t, block.threads) {
        sum[t] *= top[t];
    }
    row.sum = block_reduce(block, TS_SUM, sum);
    return row;
}

TS_BLOCK_CODE void softmax_block(ts_thread_block block, const ts_row_parameters *p) {
    int64_t start = block.index * p->cols;
    normaliser row = row_normaliser(block, &p->x, start, p->cols);
    real inverse = p->zeroes_empty_row && row.sum == 0 ? 0 : 1 / row.sum;
    per_thread x;
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int count = piece_length(col, block.threads, p->cols);
        load_run(&p->x, start + col, count, x);
        exp_each(x, count, row.top, inverse);
        store_run(&p->y, start + col, count, x);
    }
}

TS_BLOCK_CODE void log_softmax_block(ts_thread_block block, const ts_row_parameters *p) {
    int64_t start = block.index * p->cols;
    normaliser row = row_normaliser(block, &p->x, start, p->cols);
    real log_sum = real_log(row.sum);
    per_thread x, y;
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int count = piece_length(col, block.threads, p->cols);
        load_run(&p->x, start + col, count, x);
        TS_EACH_THREAD(t, count) {
            y[t] = (x[t] - row.top) - log_sum;
        }
        store_run(&p->y, start + col, count, y);
    }
}

/* dx = y (dy - sum(dy y)) */
TS_BLOCK_CODE void softmax_backward_block(ts_thread_block block,
                                          const ts_softmax_backward_parameters *p) {
    int64_t start = block.index * p->cols;
    real dot = row_dot(block, &p->dy, &p->y, start, p->cols);
    per_thread dy, y, dx;
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int count = piece_length(col, block.threads, p->cols);
        load_run(&p->dy, start + col, count, dy);
        load_run(&p->y, start + col, count, y);
        TS_EACH_THREAD(t, count) {
            dx[t] = y[t] * (dy[t] - dot);
        }
        store_run(&p->dx, start + col, count, dx);
    }
}

#endif
