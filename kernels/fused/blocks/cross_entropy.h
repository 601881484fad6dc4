/* Cross entropy: a block for each row's loss, then one block that adds them in a fixed order.
 * Its gradient has a block for each row too, and finds the softmax afresh. */
#ifndef TS_KERNELS_FUSED_BLOCKS_CROSS_ENTROPY_H
#define TS_KERNELS_FUSED_BLOCKS_CROSS_ENTROPY_H

#include "kernels/fused/blocks/softmax.h"

/* With y = log_softmax(x): -(1 - smoothing) y[target] - smoothing mean(y). A term with no share
 * is left out, since a logit of -inf would make it NaN. */
TS_BLOCK_CODE real row_loss(ts_thread_block block, const ts_cross_entropy_parameters *p,
                            int64_t target) {
    if (target < 0 || target >= p->cols) {
        return REAL_NAN;
    }
    int64_t start = block.index * p->cols;
    normaliser row = row_normaliser(block, &p->x, start, p->cols);
    real log_sum = real_log(row.sum);
    real loss = log_sum - (load_one(&p->x, start + target) - row.top);
    if (p->smoothing == 0) {
        return loss;
    }
    real uniform = log_sum - row_sum(block, &p->x, start, p->cols, row.top) / (real)p->cols;
    if (p->smoothing == 1) {
        return uniform;
    }
    return real_fma((real)(1 - p->smoothing), loss, (real)p->smoothing * uniform);
}

TS_BLOCK_CODE void cross_entropy_block(ts_thread_block block,
                                       const ts_cross_entropy_parameters *p) {
    int64_t target = load_integer(&p->target, block.index);
    bool ignored = target == p->ignore_index;
    store_one(&p->losses, block.index, ignored ? 0 : row_loss(block, p, target));
    store_one(&p->counted, block.index, ignored ? 0 : 1);
}

TS_BLOCK_CODE void total_loss_block(ts_thread_block block, const ts_total_loss_parameters *p) {
    real total = row_sum(block, &p->losses, 0, p->rows, 0);
    if (p->counted.present) {
        total /= row_sum(block, &p->counted, 0, p->rows, 0);
    }
    store_one(&p->loss, 0, total);
}

TS_BLOCK_CODE void count_targets_block(ts_thread_block block,
                                       const ts_loss_gradient_parameters *p) {
    per_thread counted;
    fill(counted, block.threads, 0);
    for (int64_t row = 0; row < p->rows; row += block.threads) {
        int count = piece_length(row, block.threads, p->rows);
        TS_EACH_THREAD(t, count) {
            counted[t] += load_integer(&p->target, row + ts_thread(t)) == p->ignore_index ? 0 : 1;
        }
    }
    store_one(&p->counted, 0, block_reduce(block, TS_SUM, counted));
}

/* dx = G ((softmax(x) - smoothing / cols) - (1 - smoothing) at the target), or 0 if it is ignored.
 */
TS_BLOCK_CODE void loss_gradient_block(ts_thread_block block,
                                       const ts_loss_gradient_parameters *p) {
    int64_t start = block.index * p->cols;
    int64_t target = load_integer(&p->target, block.index);
    bool ignored = target == p->ignore_index;
    real G = load_one(&p->dloss, block.index) / (p->counted.present ? load_one(&p->counted, 0) : 1);
    normaliser row = row_normaliser(block, &p->x, start, p->cols);
    real inverse = 1 / row.sum;
    real uniform = (real)p->smoothing / (real)p->cols;
    real of_target = (real)(1 - p->smoothing);
    per_thread x, dx;
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int count = piece_length(col, block.threads, p->cols);
        int own = target >= col ? piece_length(col, count, target) : count;
        load_run(&p->x, start + col, count, x);
        TS_EACH_THREAD(t, count) {
            real gap = real_fma(real_exp(x[t] - row.top), inverse, -uniform);
            dx[t] = ignored ? 0 : G * (gap - (ts_thread(t) == own ? of_target : 0));
        }
        store_run(&p->dx, start + col, count, dx);
    }
}

#endif
