/* The kernels of the judge on a card, and their parameters. Each but `product` gives a thread one
 * item, which its struct names. All pointers are to the card's memory. Valid C and CUDA. */
#ifndef TS_RUNNER_DEVICE_KERNELS_H
#define TS_RUNNER_DEVICE_KERNELS_H

#include "analysis/measure/totals.h"
#include "core/hash.h"
#include "kernels/ops/attention/rows.h"
#include "kernels/ops/scale_rule.h"

/* Dense elements of a float dtype. */
typedef struct ts_card_array {
    void *data;
    ts_dtype dtype;
} ts_card_array;

/* A Philox block, which gives four normal draws. */
typedef struct ts_card_draw {
    ts_card_array to;
    int64_t count;
    uint64_t seed, stream;
    bool is_standard;
    double mean, std, largest;
} ts_card_draw;

/* An element, which is copied to its place among the strides. */
typedef struct ts_card_place {
    const void *from;
    void *to;
    int size, rank;
    int64_t shape[TS_MAX_RANK], strides[TS_MAX_RANK];
} ts_card_place;

/* Element (i, j) of a matrix belongs to the patch (i / tall, j / wide). */
typedef struct ts_patches {
    int64_t rows, cols, tall, wide;
} ts_patches;

TS_INLINE int64_t ts_patches_across(const ts_patches *patches) {
    return ts_pieces(patches->cols, patches->wide);
}

/* A patch, for its largest magnitude. That is infinite if an element is not finite. */
typedef struct ts_card_largest {
    ts_card_array from;
    ts_patches patches;
    double *to;
} ts_card_largest;

/* A scale, for `scale`; or an element, for `quantise`. */
typedef struct ts_card_quantising {
    ts_scale_rule rule;
    const double *largest;
    ts_card_array scales;
    ts_card_array global; /* it may have no data */
    ts_card_array values, elements;
    ts_patches patches;
} ts_card_quantising;

/* An element, for its view in fp64 times its patch's factor. */
typedef struct ts_card_widen {
    ts_card_array from;
    double *to;
    ts_term_view view;
    ts_sizing sizing;
    const double *factors; /* or NULL */
    ts_patches patches;
} ts_card_widen;

/* An element, which is rounded. Only a saved lse `drops_minus_infinity`, for 0. */
typedef struct ts_card_narrow {
    const double *from;
    ts_card_array to;
    bool drops_minus_infinity;
} ts_card_narrow;

/* Matrix number b of a product starts (first + b) / share steps on. */
typedef struct ts_card_matrices {
    double *data;
    int64_t row_step, col_step, step;
    int64_t first, share;
} ts_card_matrices;

enum {
    TS_CARD_ITEM_THREADS = 64,
    TS_CARD_PRODUCT_THREADS = 256,
    TS_CARD_PRODUCT_SIDE = 64, /* of the square of c that a thread block computes */
    TS_CARD_PRODUCT_DEPTH = 16
};

/* ts_product, on a view of both operands. `block` is a multiple of TS_CARD_PRODUCT_DEPTH. */
typedef struct ts_card_product {
    ts_card_matrices a, b, c;
    int64_t m, n, k;
    int64_t block;
    ts_term_view view;
    bool adds;
} ts_card_product;

/* The same rows of some query heads. An item is one of those rows, or one of their scores. */
typedef struct ts_card_rows {
    int64_t first_head, first_row, rows;
    int64_t q_len, kv_len, dim, v_dim;
    int64_t heads; /* in one sequence */
    double scale;
    const ts_sight *sights; /* of each sequence */
    ts_card_array mask;     /* it may have no data */
    int64_t mask_strides[4];

    double *p, *ds; /* [heads, rows, kv_len]. They first hold the products that they are made of */

    /* The others cover all rows of all heads. */
    bool has_lse;
    double *max, *lse, *normalisers;
    double *exponents, *p_squares; /* or NULL */
    const double *dout, *out;      /* only in a backward op */
    double *delta;
    double *dq_shares; /* it first holds P . K */
} ts_card_rows;

/* An element of dK or dV, which is the sum of its query heads' shares. */
typedef struct ts_card_shares {
    const double *shares;
    int64_t group, size; /* of a KV head */
    double *sum;
    double *squares; /* or NULL */
} ts_card_shares;

/* A tile of an output. */
typedef struct ts_card_tally {
    ts_card_array actual;
    const double *reference;
    int64_t count;
    ts_format format;
    bool is_against_rounded;
    int limit_count;
    ts_element_limit limits[TS_MAX_RULES];
    ts_floor floor;
    ts_term_sums sums;
    ts_tile_totals *tiles;
} ts_card_tally;

/* A run of `fan` totals that lie `step` apart, which are gathered into the first of them. */
typedef struct ts_card_gather {
    ts_tile_totals *tiles;
    int64_t count, step, fan;
} ts_card_gather;

/* A lane of a block, for `hash_blocks`; or a lane, for `hash_lanes`. */
typedef struct ts_card_hashing {
    const uint64_t *words;
    int64_t blocks;
    ts_hash_constants constants;
    uint64_t *parts; /* [blocks, lanes] */
    uint64_t *lanes;
} ts_card_hashing;

/* A word. Any byte that differs, outside the ranges, sets `differs`. */
typedef struct ts_card_compare {
    const uint64_t *found, *expected;
    int range_count;
    int64_t starts[TS_MAX_OUTPUTS], ends[TS_MAX_OUTPUTS];
    unsigned *differs;
} ts_card_compare;

/* clang-format off */
#define TS_CARD_ITEM_KERNELS(X)       \
    X(draw, ts_card_draw)             \
    X(place, ts_card_place)           \
    X(largest, ts_card_largest)       \
    X(scale, ts_card_quantising)      \
    X(quantise, ts_card_quantising)   \
    X(widen, ts_card_widen)           \
    X(narrow, ts_card_narrow)         \
    X(scores, ts_card_rows)           \
    X(row_max, ts_card_rows)          \
    X(exponentials, ts_card_rows)     \
    X(row_sum, ts_card_rows)          \
    X(normalise, ts_card_rows)        \
    X(row_facts, ts_card_rows)        \
    X(ds, ts_card_rows)               \
    X(add_shares, ts_card_shares)     \
    X(tally, ts_card_tally)           \
    X(compare_tile, ts_card_tally)    \
    X(clear_tile, ts_card_tally)      \
    X(add_in_order, ts_card_gather)   \
    X(gather, ts_card_gather)         \
    X(hash_blocks, ts_card_hashing)   \
    X(hash_lanes, ts_card_hashing)    \
    X(compare, ts_card_compare)
/* clang-format on */

#define TS_CARD_KERNEL_ID(name, parameters) TS_CARD_##name,
typedef enum ts_card_kernel {
    TS_CARD_ITEM_KERNELS(TS_CARD_KERNEL_ID) TS_CARD_product,
    TS_CARD_KERNEL_COUNT
} ts_card_kernel;
#undef TS_CARD_KERNEL_ID

#endif
