/* Row sums. Thread i adds elements i, i + threads, ... in order, and a tree adds the threads. */
#ifndef TS_KERNELS_FUSED_BLOCKS_SUM_H
#define TS_KERNELS_FUSED_BLOCKS_SUM_H

#include "kernels/fused/primitives/phases.h"

/* The sum of x - shift over the `cols` elements from `start`. */
TS_BLOCK_CODE real row_sum(ts_thread_block block, const ts_view *view, int64_t start, int64_t cols,
                           real shift) {
    per_thread x, sum;
    fill(sum, block.threads, 0);
    for (int64_t col = 0; col < cols; col += block.threads) {
        int count = piece_length(col, block.threads, cols);
        load_run(view, start + col, count, x);
        TS_EACH_THREAD(t, count) {
            sum[t] += x[t] - shift;
        }
    }
    return block_reduce(block, TS_SUM, sum);
}

/* The sum of a b, in the same order. */
TS_BLOCK_CODE real row_dot(ts_thread_block block, const ts_view *a_view, const ts_view *b_view,
                           int64_t start, int64_t cols) {
    per_thread a, b, sum;
    fill(sum, block.threads, 0);
    for (int64_t col = 0; col < cols; col += block.threads) {
        int count = piece_length(col, block.threads, cols);
        load_run(a_view, start + col, count, a);
        load_run(b_view, start + col, count, b);
        TS_EACH_THREAD(t, count) {
            sum[t] = real_fma(a[t], b[t], sum[t]);
        }
    }
    return block_reduce(block, TS_SUM, sum);
}

TS_BLOCK_CODE void sum_block(ts_thread_block block, const ts_row_parameters *p) {
    store_one(&p->y, block.index, row_sum(block, &p->x, block.index * p->cols, p->cols, 0));
}

#endif
