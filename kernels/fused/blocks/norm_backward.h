/* The backward pass of every norm, in the form of PyTorch's CUDA batch norm. Over a row of n:
 *
 *     xc = x - mean      gm = sum(g) / n      k = rstd^2 sum(g xc) / n
 *     dx = fma(-xc, k, g - gm) gs
 *
 * In batch norm a row has one weight, so g = dy and gs = rstd weight, and the same two sums give
 * dweight and dbias. Elsewhere g = dy weight and gs = rstd, and a second kernel sums across rows.
 * RMS norm has mean = gm = 0. */
#ifndef TS_KERNELS_FUSED_BLOCKS_NORM_BACKWARD_H
#define TS_KERNELS_FUSED_BLOCKS_NORM_BACKWARD_H

#include "kernels/fused/primitives/phases.h"

TS_BLOCK_CODE void load_g(const ts_norm_backward_parameters *p, int64_t first, int count,
                          per_thread g) {
    load_run(&p->dy, first, count, g);
    if (p->weight.present && !p->weight_by_row) {
        per_thread weight;
        load_run(&p->weight, first, count, weight);
        TS_EACH_THREAD(t, count) {
            g[t] *= weight[t];
        }
    }
}

typedef struct gradient_sums {
    real g;
    real g_xc;
} gradient_sums;

TS_BLOCK_CODE gradient_sums sum_gradients(ts_thread_block block,
                                          const ts_norm_backward_parameters *p, real mean) {
    per_thread g, x, sum_g, sum_g_xc;
    fill(sum_g, block.threads, 0);
    fill(sum_g_xc, block.threads, 0);
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int64_t first = block.index * p->cols + col;
        int count = piece_length(col, block.threads, p->cols);
        load_g(p, first, count, g);
        load_run(&p->x, first, count, x);
        TS_EACH_THREAD(t, count) {
            sum_g[t] += g[t];
            sum_g_xc[t] = real_fma(g[t], x[t] - mean, sum_g_xc[t]);
        }
    }
    gradient_sums sums;
    sums.g = block_reduce(block, TS_SUM, sum_g);
    sums.g_xc = block_reduce(block, TS_SUM, sum_g_xc);
    return sums;
}

TS_BLOCK_CODE void norm_backward_block(ts_thread_block block,
                                       const ts_norm_backward_parameters *p) {
    real mean = p->mean.present ? load_one(&p->mean, block.index) : 0;
    real rstd = load_one(&p->rstd, block.index);
    gradient_sums sums = sum_gradients(block, p, mean);
    /* An empty row has no statistics, and its sums are zero all the same. */
    store_one(&p->dweight, block.index, p->cols > 0 ? sums.g_xc * rstd : 0);
    store_one(&p->dbias, block.index, sums.g);

    real gm = p->mean.present ? sums.g / (real)p->cols : 0;
    real k = rstd * rstd * (sums.g_xc / (real)p->cols);
    bool weighted = p->weight.present && p->weight_by_row;
    real gs = weighted ? rstd * load_one(&p->weight, block.index) : rstd;
    per_thread g, x, dx;
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int64_t first = block.index * p->cols + col;
        int count = piece_length(col, block.threads, p->cols);
        load_g(p, first, count, g);
        if (p->training) {
            load_run(&p->x, first, count, x);
            TS_EACH_THREAD(t, count) {
                dx[t] = real_fma(-(x[t] - mean), k, g[t] - gm) * gs;
            }
        } else {
            TS_EACH_THREAD(t, count) {
                dx[t] = g[t] * gs;
            }
        }
        store_run(&p->dx, first, count, dx);
    }
}

/* Layer and RMS norm: a thread for each column, which adds the rows in order. */
TS_BLOCK_CODE void column_gradients_block(ts_thread_block block, const ts_gradient_parameters *p) {
    int64_t col = block.index * block.threads;
    int count = piece_length(col, block.threads, p->cols);
    per_thread dy, x, dweight, dbias;
    fill(dweight, count, 0);
    fill(dbias, count, 0);
    for (int64_t row = 0; row < p->rows; row++) {
        real mean = p->mean.present ? load_one(&p->mean, row) : 0;
        real rstd = load_one(&p->rstd, row);
        load_run(&p->dy, row * p->cols + col, count, dy);
        load_run(&p->x, row * p->cols + col, count, x);
        TS_EACH_THREAD(t, count) {
            dweight[t] = real_fma(dy[t], (x[t] - mean) * rstd, dweight[t]);
            dbias[t] += dy[t];
        }
    }
    if (p->dweight.present) {
        store_run(&p->dweight, col, count, dweight);
    }
    if (p->dbias.present) {
        store_run(&p->dbias, col, count, dbias);
    }
}

/* Group norm: a block for each channel. */
TS_BLOCK_CODE void channel_gradients_block(ts_thread_block block, const ts_gradient_parameters *p) {
    per_thread dy, x, mean, rstd, dweight, dbias;
    fill(dweight, block.threads, 0);
    fill(dbias, block.threads, 0);
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int64_t first = block.index * p->cols + col;
        int count = piece_length(col, block.threads, p->cols);
        load_run(&p->dy, first, count, dy);
        load_run(&p->x, first, count, x);
        load_run(&p->mean, first, count, mean);
        load_run(&p->rstd, first, count, rstd);
        TS_EACH_THREAD(t, count) {
            dweight[t] = real_fma(dy[t], (x[t] - mean[t]) * rstd[t], dweight[t]);
            dbias[t] += dy[t];
        }
    }
    store_one(&p->dweight, block.index, block_reduce(block, TS_SUM, dweight));
    store_one(&p->dbias, block.index, block_reduce(block, TS_SUM, dbias));
}

#endif
