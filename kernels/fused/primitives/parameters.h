/* What a plan tells a block function: a struct for each kernel. They hold no host pointers and
 * nothing that depends on `real`, so a launcher may copy them to a device as bytes. Valid C and
 * CUDA. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_PARAMETERS_H
#define TS_KERNELS_FUSED_PRIMITIVES_PARAMETERS_H

#include "core/float_bits.h"
#include "kernels/tensor_core/mma.h"

#include <stdbool.h>
#include <tolsweep/kernel.h>

/* X(name, parameters) for each kernel. Its block function is name_block. */
#define TS_FUSED_KERNELS(X)                             \
    X(norm, ts_norm_parameters)                         \
    X(var_mean, ts_var_mean_parameters)                 \
    X(norm_backward, ts_norm_backward_parameters)       \
    X(column_gradients, ts_gradient_parameters)         \
    X(channel_gradients, ts_gradient_parameters)        \
    X(sum, ts_row_parameters)                           \
    X(softmax, ts_row_parameters)                       \
    X(log_softmax, ts_row_parameters)                   \
    X(softmax_backward, ts_softmax_backward_parameters) \
    X(cross_entropy, ts_cross_entropy_parameters)       \
    X(total_loss, ts_total_loss_parameters)             \
    X(count_targets, ts_loss_gradient_parameters)       \
    X(loss_gradient, ts_loss_gradient_parameters)       \
    X(matmul, ts_matmul_parameters)                     \
    X(scaled_matmul, ts_scaled_matmul_parameters)       \
    X(attention, ts_fused_attention)                    \
    X(attention_backward, ts_attention_backward)

enum {
    TS_MAX_THREADS = 256,
    TS_VIEW_RANK = 5, /* batch norm's n, c, d, h and w */

    TS_TILE_THREADS = 128,
    /* Three square tiles fit the 48 KiB of shared memory that any card gives without asking. */
    TS_TILE_SIDE = 64,
    TS_WIDE_TILE_SIDE = 32,
    TS_SCALED_SIDE = 32, /* scaled_matmul has four tiles, and this is its longest block */
    TS_SCORES_SIDE = 32, /* queries, and keys, in a tile of attention's scores */
    TS_TILE_LANES = 16   /* a tile's rows are padded to a multiple of this */
};

TS_INLINE int64_t ts_padded_length(int64_t length) {
    return ts_pieces(length, TS_TILE_LANES) * TS_TILE_LANES;
}

TS_INLINE int ts_tile_pitch(int cols) {
    return (cols + TS_TILE_LANES - 1) & -TS_TILE_LANES;
}

/* A tensor's elements, numbered in the order that a kernel wants them. A kernel that works on rows
 * of `cols` elements finds row r at numbers r * cols onward, whatever axes make up a row. Axis 0
 * is the one that moves fastest. */
typedef struct ts_view {
    void *data;
    ts_dtype dtype;
    bool present;
    int8_t rank; /* at least 1 */
    int64_t shape[TS_VIEW_RANK];
    int64_t strides[TS_VIEW_RANK];
} ts_view;

TS_INLINE int64_t ts_view_offset(const ts_view *view, int64_t index) {
    int64_t offset = 0;
    int axis = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (; axis < view->rank - 1 && index >= view->shape[axis]; axis++) {
        offset += index % view->shape[axis] * view->strides[axis];
        index /= view->shape[axis];
    }
    return offset + index * view->strides[axis];
}

/* A block for each row. Statistics have an element a row; the rest are stretched to x's shape. */
typedef struct ts_norm_parameters {
    int64_t cols;
    double eps;
    bool centred;                      /* false for RMS norm, whose mean counts as zero */
    ts_view x, weight, bias;           /* weight and bias may be absent */
    ts_view running_mean, running_var; /* when present, they stand for the row's own */
    ts_view y, mean, rstd;             /* any may be absent */
} ts_norm_parameters;

typedef struct ts_var_mean_parameters {
    int64_t cols;
    double divisor; /* of the sum of squares */
    ts_view x, var, mean;
} ts_var_mean_parameters;

/* A block for each row. */
typedef struct ts_norm_backward_parameters {
    int64_t cols;
    bool training;              /* the statistics depend on x */
    bool weight_by_row;         /* weight has an element a row, as in batch norm */
    ts_view dy, x, weight;      /* weight may be absent */
    ts_view mean, rstd;         /* mean is absent for RMS norm */
    ts_view dx, dweight, dbias; /* dweight and dbias are absent unless weight_by_row */
} ts_norm_backward_parameters;

/* dweight and dbias of a norm whose rows share their weights. column_gradients sums down the
 * columns, and has statistics by row. channel_gradients sums along rows, and has them stretched. */
typedef struct ts_gradient_parameters {
    int64_t rows, cols;
    ts_view dy, x, mean, rstd;
    ts_view dweight, dbias;
} ts_gradient_parameters;

typedef struct ts_row_parameters {
    int64_t cols;
    ts_view x, y;
    bool zeroes_empty_row; /* softmax only */
} ts_row_parameters;

typedef struct ts_softmax_backward_parameters {
    int64_t cols;
    ts_view dy, y, dx;
} ts_softmax_backward_parameters;

typedef struct ts_cross_entropy_parameters {
    int64_t cols;
    int64_t ignore_index;
    double smoothing;
    ts_view x, target;
    ts_view losses;
    ts_view counted; /* 1 for a row that is not ignored, else 0; may be absent */
} ts_cross_entropy_parameters;

/* One block. It divides by the sum of `counted`, if that is present. */
typedef struct ts_total_loss_parameters {
    int64_t rows;
    ts_view losses, counted, loss;
} ts_total_loss_parameters;

/* loss_gradient has a block for each row. For a mean, one block of count_targets goes first. */
typedef struct ts_loss_gradient_parameters {
    int64_t rows, cols;
    int64_t ignore_index;
    double smoothing;
    ts_view x, target;
    ts_view dloss;   /* stretched to an element a row */
    ts_view counted; /* one element: the rows that are not ignored. Absent unless for a mean */
    ts_view dx;
} ts_loss_gradient_parameters;

/* Element (i, j) lies offset + i * row_step + j * col_step elements after data. */
typedef struct ts_matrix {
    void *data;
    ts_dtype dtype;
    int64_t offset, row_step, col_step;
} ts_matrix;

/* A matrix for each batch item and head. */
typedef struct ts_matrices {
    ts_matrix first;
    bool present;
    int64_t batch_step, head_step;
} ts_matrices;

typedef struct ts_products {
    bool on_tensor_cores; /* or else by FMA. Never in a wide kernel */
    ts_mma mma;
} ts_products;

typedef struct ts_matmul_parameters {
    int64_t m, n, k;
    ts_products products;
    ts_matrices a, b, c, d; /* c may be absent */
} ts_matmul_parameters;

/* A scale that many rows or columns share has a step of zero. */
typedef struct ts_scaled_matmul_parameters {
    int64_t m, n, k;
    int64_t block; /* the length along k that shares a scale */
    ts_products products;
    ts_matrix a, b, a_scale, b_scale, d;
    ts_view a_global, b_global; /* may be absent */
} ts_scaled_matmul_parameters;

/* Any number of blocks, which share out the tiles of queries. */
typedef struct ts_fused_attention {
    int64_t batch, heads, group, q_len, kv_len, head_dim, v_head_dim;
    int64_t behind, ahead; /* how many keys a query sees on each side of its diagonal */
    bool
        bottom_right; /* the diagonal runs through a sequence's last query and key, not its first */
    double scale;
    double cap;       /* 0 for none */
    ts_dtype storage; /* what P and dS are rounded to, for their products */
    ts_products products;
    ts_matrices q, k, v, mask, out; /* mask may be absent */
    ts_view lse;
    ts_view q_lengths, kv_lengths; /* either may be absent */
    /* Scratch for O or dQ of one tile of queries: so many `real`s for each block. */
    void *query_sums;
    int64_t query_sums_size;
} ts_fused_attention;

enum {
    TS_KEY_SUM_COUNT = 4 /* dK and dV, of one query head and of all */
};

/* Any number of blocks, which share out the KV heads. Here out and lse are inputs. */
typedef struct ts_attention_backward {
    ts_fused_attention forward;
    int64_t kv_heads;
    ts_dtype p_before_ds, head_sums; /* what these are rounded to */
    ts_matrices dout, dq, dk, dv;
    /* Scratch: TS_KEY_SUM_COUNT sums of so many `real`s for each block. */
    void *key_sums;
    int64_t key_sums_size;
} ts_attention_backward;

#endif
