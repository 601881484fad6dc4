/* The `unfused` kernels are decompositions: each op is a few passes over lines of values, built
 * from the steps in one table. A style chooses among correct ways to do those steps. The planted
 * kernels run the same decompositions on a table in which some step is wrong. */
#ifndef TS_KERNELS_UNFUSED_STEPS_H
#define TS_KERNELS_UNFUSED_STEPS_H

#include "core/precision.h"
#include "core/tensor.h"
#include "kernels/unfused/arithmetic.h"

typedef enum ts_sum_order {
    TS_ORDER_USUAL, /* long sums in interleaved lanes; short sums and matrix products in sequence */
    TS_ORDER_SEQUENTIAL,
    TS_ORDER_REVERSED,
    TS_ORDER_SCRAMBLED,
    TS_ORDER_PAIRWISE,
    TS_ORDER_SPLIT
} ts_sum_order;

/* Zeroed, it is plain `unfused`. */
typedef struct ts_style {
    ts_sum_order order;
    bool fma;
    bool reciprocal;
    bool wide; /* f64 steps for every dtype */
    bool two_pass;
    bool folded;      /* a norm is x scale + shift */
    bool exp2;        /* exp(x - max) is exp2((x - max) log2 e) */
    bool exp2_scaled; /* or exp2(x log2 e - max log2 e) */
    bool saved_lse;   /* a loss's backward takes p = exp(x - lse) */
    bool tanh_by_exp; /* tanh(y) is 1 - 2 / (exp(2y) + 1) */
    bool narrow_tanh; /* tanh keeps 11 bits, where the storage dtype has no more */
    bool tf32;
    bool tf32_nearest;
    bool truncating;
    unsigned rounded; /* TS_ROUNDED_ bits */
} ts_style;

/* Element (i, j) is at[i * row_step + j * col_step]. */
typedef struct ts_grid {
    double *at;
    int64_t rows, cols;
    int64_t row_step, col_step;
} ts_grid;

typedef struct ts_unfused_moments {
    double mean;
    double squares; /* S (x - mean)^2 */
} ts_unfused_moments;

typedef struct ts_normaliser {
    double max;
    double total; /* S exp(x - max); zero for a row of -inf */
} ts_normaliser;

/* The two parts of one row's cross-entropy, with their weights applied. */
typedef struct ts_loss_terms {
    double target;    /* -(1 - smoothing) log p[target] */
    double smoothing; /* -smoothing mean(log p) */
    bool ignored;
} ts_loss_terms;

/* What hides attention's keys, masks aside. */
typedef struct ts_band_rules {
    int64_t q_len, kv_len;
    const double *q_lengths, *kv_lengths; /* of each sequence; NULL where all are full */
    int causal;
    int64_t window; /* 0 for none */
} ts_band_rules;

/* In one sequence, query i < queries sees the keys j < keys from i + first to i + last. */
typedef struct ts_band {
    int64_t queries, keys;
    int64_t first, last;
} ts_band;

/* A score under a soft cap, with the mask added, and its derivative. */
typedef struct ts_capped {
    double score, slope;
} ts_capped;

typedef struct ts_work ts_work;

typedef struct ts_steps {
    double (*sum)(ts_work *work, const double *terms, int64_t n);
    double (*dot)(ts_work *work, const double *a, const double *b, int64_t n);
    /* d += a b, for a dense d. */
    void (*product)(ts_work *work, ts_grid d, ts_grid a, ts_grid b);

    ts_unfused_moments (*moments)(ts_work *work, const double *x, int64_t n);
    double (*squares)(ts_work *work, const double *x, int64_t n); /* S x^2 */
    double (*variance)(ts_work *work, double squares, int64_t n, double correction);
    double (*rstd)(ts_work *work, double variance, double eps);
    /* A mean or rstd as it is kept for the passes that use it. */
    double (*kept)(ts_work *work, double statistic);

    double (*maximum)(ts_work *work, const double *x, int64_t n);
    /* Writes e = exp(x - max). */
    ts_normaliser (*exponentials)(ts_work *work, const double *x, double *e, int64_t n);
    /* Turns x into log softmax(x). */
    void (*log_probabilities)(ts_work *work, double *x, int64_t n, ts_normaliser row);
    double (*row_loss)(ts_work *work, ts_loss_terms terms);
    double (*total_loss)(ts_work *work, const double *losses, int64_t n);
    /* What a mean loss is divided by. */
    double (*counted)(ts_work *work, const double *targets, int64_t rows);
    /* The weights of a row's two terms, in its gradient. */
    ts_loss_terms (*loss_shares)(ts_work *work, bool ignored);

    int64_t (*kv_head)(int64_t head, int64_t kv_heads, int64_t group);
    ts_band (*band)(ts_band_rules rules, int64_t sequence);
    ts_capped (*cap)(ts_work *work, double score, double mask, double cap);
    /* Adds one query head's dK or dV to its KV head's. */
    void (*add_head)(ts_work *work, double *total, const double *part, int64_t n);
} ts_steps;

/* Memory that a step reuses from line to line. Steps that call each other use different rooms. */
typedef enum ts_room {
    TS_ROOM_REORDERED,
    TS_ROOM_TERMS,
    TS_ROOM_CENTRED,
    TS_ROOM_PACKED,
    TS_ROOM_COUNT
} ts_room;

/* One call in progress. All of its memory is the call's scratch. */
struct ts_work {
    ts_call *call;
    const ts_steps *steps;
    const ts_style *style;
    ts_arithmetic in;
    ts_dtype storage; /* what a narrow intermediate is rounded to */
    double *rooms[TS_ROOM_COUNT];
    int64_t room_sizes[TS_ROOM_COUNT];
};

/* A tensor's elements in row-major order, in their own dtype. */
typedef struct ts_dense {
    ts_dtype dtype;
    void *data;
} ts_dense;

/* work.c */

double *ts_work_take(ts_work *work, int64_t count);
double *ts_work_zeros(ts_work *work, int64_t count);
double *ts_work_room(ts_work *work, ts_room room, int64_t count);

ts_dense ts_work_input(ts_work *work, const ts_tensor *input);

/* The output's own memory if it is row-major; otherwise scratch, which ts_work_finish copies. */
ts_dense ts_work_output(ts_work *work, const ts_tensor *output);
void ts_work_finish(ts_dense dense, const ts_tensor *output);

/* Whole tensors. An absent input gives NULL, and an absent output is left alone. */
double *ts_work_read(ts_work *work, const ts_tensor *input);
void ts_work_write(ts_work *work, const ts_tensor *output, const double *values);

/* Rounds values to the storage dtype, in place. */
void ts_work_narrow(ts_work *work, double *values, int64_t n);

static inline void ts_line_read(ts_dense from, int64_t line, int64_t n, double *values) {
    ts_load_f64(from.dtype, from.data, line * n, n, values);
}

static inline void ts_line_write(ts_dense to, int64_t line, int64_t n, const double *values) {
    ts_store_f64(to.dtype, to.data, line * n, n, values);
}

/* The product of the lengths of axes first .. end - 1. */
static inline int64_t ts_axes_length(const ts_tensor *tensor, int first, int end) {
    int64_t length = 1;
    for (int axis = first; axis < end; axis++) {
        length *= tensor->shape[axis];
    }
    return length;
}

static inline ts_grid ts_grid_of(double *at, int64_t rows, int64_t cols) {
    return (ts_grid){at, rows, cols, cols, 1};
}

static inline ts_grid ts_grid_transposed(ts_grid grid) {
    return (ts_grid){grid.at, grid.cols, grid.rows, grid.col_step, grid.row_step};
}

static inline double ts_grid_get(ts_grid grid, int64_t i, int64_t j) {
    return grid.at[i * grid.row_step + j * grid.col_step];
}

#endif
