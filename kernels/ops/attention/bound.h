/* The error bounds of attention, tile by tile, in the names of attention.h. Beside a quantity, W is
 * its worst-case error and V its variance. The variances cost about as much as the reference, and
 * the bounds several times that, so bounds are worked out only on request. */
#ifndef TS_KERNELS_OPS_ATTENTION_BOUND_H
#define TS_KERNELS_OPS_ATTENTION_BOUND_H

#include "kernels/ops/attention/reference.h"
#include "kernels/ops/error_bound.h"

/* What a kernel rounds its intermediates to. It sees only its operands' dtypes, not the case's. */
static inline ts_dtype ts_storage_of(const ts_attention *attention, const ts_problem *problem) {
    ts_dtype dtype = attention->q->dtype;
    return attention->k->dtype == dtype && attention->v->dtype == dtype ? dtype : problem->dtype;
}

/* An operand, as ts_operand_sizes measures it. */
typedef struct ts_operand_magnitudes {
    int64_t dim; /* of a row */
    double *abs; /* only with bounds */
    double *squared;
    double *row_squares; /* the sum of each row of `squared` */
    double largest;      /* of its finite elements */
    bool is_finite;
} ts_operand_magnitudes;

/* The errors of a tile's scores, P, lse and O. Arrays are shaped as in ts_attention_tile. */
typedef struct ts_tile_errors {
    ts_attention attention;
    ts_attention_tile tile;
    const ts_rounding *rounding;
    bool bounds;
    ts_summing over_dim, over_v_dim, over_keys; /* of products */
    ts_summing denominator;                     /* the sum under the softmax */
    double rescaling;     /* the relative error that online softmax adds to a sum */
    double W_denominator; /* its relative error */
    ts_narrowing p_narrowing;
    ts_narrowing lse_narrowing; /* where a backward op saves an lse of its own */
    double p_least;             /* the smallest normal P, where tensor cores align on that */

    int64_t kv_head;
    ts_operand_magnitudes q, k, v;
    double *rho;     /* the relative variance of each P, before it is normalised; 0 if hidden */
    double *e;       /* the bound of each P */
    double *Vt, *Wt; /* of each tanh, under a cap */
    double *Vl, *Wl; /* of lse */
    double *shared;  /* the relative variance that a row's P share; NAN if it is too large to use */
    unsigned *edges; /* of each row's P; only with bounds */
    double *VO, *WO, *magnitude;
    double *work[3]; /* each as large as P, Q or O */
} ts_tile_errors;

void ts_tile_errors_start(ts_tile_errors *t, const ts_attention *attention,
                          const ts_problem *problem, const ts_bound_request *request,
                          ts_arena *arena);

ts_operand_magnitudes ts_sizes_start(const ts_tile_errors *t, int64_t rows, int64_t dim,
                                     ts_arena *arena);
void ts_sizes_measure(const ts_tile_errors *t, ts_dtype dtype, const double *x, int64_t rows,
                      ts_operand_magnitudes *sizes);

/* Whether a relative variance is lost beside that of a rounding to a narrow format. Such a term may
 * be estimated, which saves a matrix product. */
static inline bool ts_is_lost_beside(double variance, ts_narrowing narrowing) {
    return 256 * variance < ts_square(narrowing.u);
}

/* Writes S (a b)^2 for each row a of the tile and each key b. The estimate is its mean over all
 * orders of b's elements. */
void ts_sum_squared_terms(const ts_tile_errors *t, const ts_operand_magnitudes *rows,
                          const ts_operand_magnitudes *keys, bool estimate, double *sums);

/* softcap_bound.c. Under a cap, these write Vt and Wt for a row of the tile. They want
 * S (q k)^2 in rho, and S|q k| in e. */
void ts_variance_of_tanh(ts_tile_errors *t, int64_t row);
void ts_bound_of_tanh(ts_tile_errors *t, int64_t row);

/* Then, of an element of the tile's `slope`. */
double ts_variance_of_slope(const ts_tile_errors *t, int64_t at);
double ts_bound_of_slope(const ts_tile_errors *t, int64_t at);

/* The most that dividing or multiplying by the cap can enlarge a value. */
static inline double ts_cap_gain(const ts_attention *attention) {
    return attention->cap > 0 ? fmax(attention->cap, 1 / attention->cap) : 1;
}

/* Moves to a tile, and works out the errors of its P and lse, and its rows' edges. */
void ts_tile_errors_of_p(ts_tile_errors *t, int64_t head, int64_t first);

/* Then VO, WO and the magnitude of O. */
void ts_tile_errors_of_o(ts_tile_errors *t);

/* The most that an entry of P, at most `p`, costs a product that sums as `summing` does, for each
 * unit of the other operand: its own rounding, its underflow, and its share of the sum's. */
double ts_p_operand_bound(const ts_tile_errors *t, ts_summing summing, double p);

/* A backward op's errors of D and dS, on top of those of its tile. */
typedef struct ts_ds_errors {
    ts_tile_errors t;
    ts_narrowing ds_narrowing;
    ts_narrowing out_narrowing; /* where the op saves an O of its own */
    /* A kernel that may round P can also form dS from that P. W allows for it; sigma does so only
     * if it is declared. */
    ts_narrowing reused_p, declared_reused_p;
    double either_side; /* max(1, |scale|): dS may be rounded before it is scaled, or after */

    ts_operand_magnitudes dout;
    double *VS, *WS; /* [rows, width]. VS leaves out the error of D, which a row's keys share */
    double *VD, *WD; /* [rows]: of scale D */
    unsigned *edges; /* [rows]: of dS */
    double dk_size, dv_size; /* the most that the tile can add to a sum of each */
} ts_ds_errors;

void ts_ds_errors_start(ts_ds_errors *d, const ts_problem *problem, const ts_bound_request *request,
                        ts_arena *arena);

/* Moves to a tile, and works out all of the above. */
void ts_ds_errors_of_tile(ts_ds_errors *d, int64_t head, int64_t first);

static inline ts_error_bound ts_partial_scale(double variance) {
    return (ts_error_bound){.variance = variance, .is_partial = true};
}

/* An element's scale, partial or whole as the request wants. `bound` and `magnitude` are read, at
 * `at`, only for a whole one. */
static inline ts_error_bound ts_attention_scale(const ts_tile_errors *t, double variance,
                                                const double *bound, const double *magnitude,
                                                int64_t at, unsigned edges) {
    if (!t->bounds) {
        return ts_partial_scale(variance);
    }
    if (edges & TS_EDGE_ILL_CONDITIONED) {
        return (ts_error_bound){variance, INFINITY, magnitude[at], edges};
    }
    double least = TS_LEAST_BOUND * sqrt(variance);
    bool is_raised = least > bound[at] && ts_variance_is_held(variance);
    return (ts_error_bound){variance, is_raised ? least : bound[at], magnitude[at], edges};
}

/* The sizes of attention are of finite inputs alone, so any that is too large is out of range. */
static inline unsigned ts_edge_past(double size, double limit) {
    return size < limit ? 0 : TS_EDGE_RANGE;
}

/* What rounding to the subnormals of a format can do to a value of this size. */
static inline double ts_underflow(double tiny, double size) {
    return size < tiny ? size : tiny;
}

#endif
