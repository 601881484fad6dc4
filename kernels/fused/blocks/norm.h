/* var_mean and the forward pass of every norm, by Welford's method. */
#ifndef TS_KERNELS_FUSED_BLOCKS_NORM_H
#define TS_KERNELS_FUSED_BLOCKS_NORM_H

#include "kernels/fused/blocks/sum.h"

typedef struct moments {
    real mean;
    real squares; /* the sum of (x - mean)^2 */
} moments;

/* Joins the moments of the first `live` threads in pairs, by Chan's formulas. */
TS_BLOCK_CODE moments merge_moments(ts_thread_block block, int live, per_thread own_count,
                                    per_thread own_mean, per_thread own_squares) {
    TS_SHARED real count[TS_MAX_THREADS], mean[TS_MAX_THREADS], squares[TS_MAX_THREADS];
    TS_EACH_THREAD(t, live) {
        count[ts_thread(t)] = own_count[t];
        mean[ts_thread(t)] = own_mean[t];
        squares[ts_thread(t)] = own_squares[t];
    }
    ts_barrier();
    for (int half = block.threads / 2; half > 0; half /= 2) {
        TS_EACH_THREAD(t, live - half) {
            int a = ts_thread(t);
            int b = a + half;
            real both = count[a] + count[b];
            real delta = mean[b] - mean[a];
            real shift = delta * (count[b] / both);
            mean[a] += shift;
            squares[a] = real_fma(delta * count[a], shift, squares[a] + squares[b]);
            count[a] = both;
        }
        ts_barrier();
        live = live < half ? live : half;
    }
    moments merged = {mean[0], squares[0]};
    ts_barrier();
    return merged;
}

TS_BLOCK_CODE moments row_moments(ts_thread_block block, const ts_view *view, int64_t start,
                                  int64_t cols) {
    int live = piece_length(0, block.threads, cols);
    if (live <= 0) {
        moments none = {REAL_NAN, REAL_NAN};
        return none;
    }
    per_thread x, count, mean, squares;
    fill(mean, live, 0);
    fill(squares, live, 0);
    for (int64_t col = 0, seen = 1; col < cols; col += block.threads, seen++) {
        int length = piece_length(col, block.threads, cols);
        real share = 1 / (real)seen;
        load_run(view, start + col, length, x);
        TS_EACH_THREAD(t, length) {
            real delta = x[t] - mean[t];
            mean[t] = real_fma(delta, share, mean[t]);
            squares[t] = real_fma(delta, x[t] - mean[t], squares[t]);
            count[t] = (real)seen;
        }
    }
    return merge_moments(block, live, count, mean, squares);
}

TS_BLOCK_CODE void var_mean_block(ts_thread_block block, const ts_var_mean_parameters *p) {
    moments row = row_moments(block, &p->x, block.index * p->cols, p->cols);
    store_one(&p->var, block.index, row.squares / (real)p->divisor);
    store_one(&p->mean, block.index, row.mean);
}

/* An absent operand counts as `usual`. */
TS_BLOCK_CODE void load_run_or(const ts_view *view, int64_t first, int count, real usual,
                               per_thread values) {
    if (view->present) {
        load_run(view, first, count, values);
    } else {
        fill(values, count, usual);
    }
}

/* y = (x - mean) rstd weight + bias */
TS_BLOCK_CODE void normalise_row(ts_thread_block block, const ts_norm_parameters *p, real mean,
                                 real rstd) {
    per_thread x, weight, bias, y;
    for (int64_t col = 0; col < p->cols; col += block.threads) {
        int64_t first = block.index * p->cols + col;
        int count = piece_length(col, block.threads, p->cols);
        load_run(&p->x, first, count, x);
        load_run_or(&p->weight, first, count, 1, weight);
        load_run_or(&p->bias, first, count, 0, bias);
        TS_EACH_THREAD(t, count) {
            y[t] = real_fma((x[t] - mean) * rstd, weight[t], bias[t]);
        }
        store_run(&p->y, first, count, y);
    }
}

TS_BLOCK_CODE void norm_block(ts_thread_block block, const ts_norm_parameters *p) {
    int64_t start = block.index * p->cols;
    real mean = 0;
    real variance;
    if (p->running_var.present) {
        mean = load_one(&p->running_mean, block.index);
        variance = load_one(&p->running_var, block.index);
    } else if (p->centred) {
        moments row = row_moments(block, &p->x, start, p->cols);
        mean = row.mean;
        variance = row.squares / (real)p->cols;
    } else {
        variance = row_dot(block, &p->x, &p->x, start, p->cols) / (real)p->cols;
    }
    real rstd = 1 / real_sqrt(variance + (real)p->eps);
    store_one(&p->mean, block.index, mean);
    store_one(&p->rstd, block.index, rstd);
    if (p->y.present) {
        normalise_row(block, p, mean, rstd);
    }
}

#endif
