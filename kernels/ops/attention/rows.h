/* The arithmetic of attention's reference on single rows and elements, which the CPU and a card
 * share. reference.h has the formulas. Valid C and CUDA. */
#ifndef TS_KERNELS_OPS_ATTENTION_ROWS_H
#define TS_KERNELS_OPS_ATTENTION_ROWS_H

#include "core/base.h"

enum {
    TS_TILE_ROWS = 32
};

/* What the lengths, the causal rule and the window leave to one sequence: each row i < queries sees
 * the keys j < keys that have low <= j - i < high. */
typedef struct ts_sight {
    int64_t queries, keys;
    int64_t low, high;
} ts_sight;

/* One past the last key that a row sees. */
TS_INLINE int64_t ts_end_of_sight(const ts_sight *sight, int64_t row) {
    return row < sight->queries ? ts_max(0, ts_min(sight->keys, row + sight->high)) : 0;
}

/* No row of the tile that starts at `first` sees a key from here on. */
TS_INLINE int64_t ts_width_of_tile(const ts_sight *sight, int64_t first) {
    int64_t last = ts_min(first + TS_TILE_ROWS, sight->queries) - 1;
    return last < first ? 0 : ts_end_of_sight(sight, last);
}

TS_INLINE double ts_score_of(double product, double scale, double mask) {
    double score = scale * product + mask;
    return mask == -INFINITY ? -INFINITY : score;
}

/* A row that sees no key has P = 0, and an lse of -inf. Kernels save 0 or either infinity for it.
 */
TS_INLINE double ts_shift_of_row(double max, double shift) {
    return max == -INFINITY ? 0 : shift;
}

TS_INLINE double ts_normaliser_of(double sum) {
    return sum == 0 ? 0 : 1 / sum;
}

TS_INLINE double ts_ds_of(double p, double dp, double delta, double scale) {
    double value = scale * (p * (dp - delta));
    return p == 0 ? 0 : value;
}

/* (F5) The squares of the terms of a row's D, scaled. Times (P . K)^2, it is dQ's shares. */
TS_INLINE double ts_delta_share(const double *dout, const double *out, int64_t v_dim,
                                double scale) {
    double squares = 0;
    for (int64_t i = 0; i < v_dim; i++) {
        squares += (dout[i] * out[i]) * (dout[i] * out[i]);
    }
    return scale * scale * squares;
}

/* (F3) R for one row. It is infinite for a NaN, and for a given lse that is far from the scores. */
TS_INLINE double ts_exponent_size(double max, double lse) {
    const double farthest = 64;
    if (max == -INFINITY) {
        return 0;
    }
    return fabs(lse - max) <= farthest ? ts_larger(fabs(max), fabs(lse)) : INFINITY;
}

#endif
