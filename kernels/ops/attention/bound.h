/* The error bounds of attention, tile by tile. docs/bounds-attention.md derives the equations (A1),
 * (A2)... Beside a quantity, W is its worst-case error and V its variance. The variances cost about
 * as much as the reference, and W several times that, so W is worked out only on request. */
#ifndef TS_KERNELS_OPS_ATTENTION_BOUND_H
#define TS_KERNELS_OPS_ATTENTION_BOUND_H

#include "kernels/ops/attention/reference.h"
#include "kernels/ops/error_bound.h"

/* What a kernel rounds its intermediates to. It sees only its operands' dtypes, not the case's. */
static inline ts_dtype ts_storage_of(const ts_attention *attention, const ts_problem *problem) {
    ts_dtype dtype = attention->q->dtype;
    return attention->k->dtype == dtype && attention->v->dtype == dtype ? dtype : problem->dtype;
}

/* Of each query head's share of dK or dV. With one head to a group, rounding that share is usually
 * the output's own rounding. */
static inline ts_narrowing ts_head_narrowing(const ts_attention *attention,
                                             const ts_problem *problem, int output,
                                             const ts_rounding *rounding) {
    ts_dtype storage = ts_storage_of(attention, problem);
    bool is_extra = attention->group > 1 || problem->outputs[output].dtype != storage;
    return ts_narrowing_to(storage, is_extra && rounding->rounded & TS_ROUNDED_HEAD_SUMS);
}

/* (A47) The rounding of the sums over keys or queries that give O, dQ, dK and dV. */
static inline ts_rounding ts_rounding_of_outputs(const ts_problem *problem,
                                                 const ts_rounding *rounding) {
    ts_rounding of_outputs = *rounding;
    if (rounding->rounded & TS_ROUNDED_OUTPUT_SUMS) {
        ts_narrow_partial_sums(&of_outputs, problem->dtype);
    }
    return of_outputs;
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
    ts_rounding of_outputs; /* (A47) */
    bool needs_bounds;
    ts_summing over_dim, over_v_dim, over_keys; /* of products */
    ts_summing denominator;                     /* the sum under the softmax */
    double rescaling;                           /* r of (A10) */
    double W_denominator;                       /* (A10) */
    ts_narrowing p_narrowing;
    ts_narrowing lse_narrowing; /* where a backward op saves an lse of its own */
    double p_least;             /* the smallest normal P, where tensor cores align on that */

    int64_t kv_head;
    ts_operand_magnitudes q, k, v;
    double *rho;     /* (A7): the variance of each exponent; 0 for a hidden key */
    double *e;       /* (A13): the bound of each P */
    double *Vt, *Wt; /* (A6), (A4): of each tanh, under a cap */
    double *Vl, *Wl; /* (A14), (A11): of each row's lse */
    double *shared;  /* Vl as the relative variance that a row's P share; NAN if it is too large */
    unsigned *edges; /* of each row's P; only with bounds */
    double *VO, *WO, *magnitude;
    double *work[3]; /* each as large as P, Q or O. A function names those that it borrows */
} ts_tile_errors;

void ts_tile_errors_start(ts_tile_errors *t, const ts_attention *attention,
                          const ts_problem *problem, const ts_bound_request *request,
                          ts_arena *arena);

ts_operand_magnitudes ts_sizes_start(const ts_tile_errors *t, int64_t rows, int64_t dim,
                                     ts_arena *arena);
void ts_sizes_measure(const ts_tile_errors *t, ts_dtype dtype, const double *x, int64_t rows,
                      ts_operand_magnitudes *sizes);

/* (A43) A variance under 1/256 of that of a rounding to a narrow format changes sigma by under
 * 0.2%. Such a term may be estimated, which saves a matrix product. */
static inline bool ts_is_negligible_beside(double variance, ts_narrowing narrowing) {
    const double ratio = 256;
    return ratio * variance < ts_square(narrowing.u);
}

/* Writes S (a b)^2 for each row a of the tile and each key b, or its estimate (A44). */
void ts_sum_squared_terms(const ts_tile_errors *t, const ts_operand_magnitudes *rows,
                          const ts_operand_magnitudes *keys, bool estimate, double *sums);

/* The most that dividing or multiplying by the cap can enlarge a value. */
static inline double ts_cap_gain(const ts_attention *attention) {
    return attention->cap > 0 ? fmax(attention->cap, 1 / attention->cap) : 1;
}

/* Moves to a tile, and works out the errors of its P and lse, and its rows' edges. */
void ts_tile_errors_of_p(ts_tile_errors *t, int64_t head, int64_t first);

/* (A11) The bound of a row's lse, where its scores' errors move it by at most B. */
double ts_bound_of_lse(const ts_tile_errors *t, int64_t row, double B);

/* After ts_tile_errors_of_p, works out VO, WO and the magnitude of O. */
void ts_tile_errors_of_o(ts_tile_errors *t);

/* (A18) What a P of at most `p` costs a product, for each unit of the other operand. */
double ts_p_operand_bound(const ts_tile_errors *t, ts_summing summing, double p);

/* A backward op's errors of D and dS, on top of those of its tile. */
typedef struct ts_ds_errors {
    ts_tile_errors t;
    ts_narrowing ds_narrowing;
    ts_narrowing out_narrowing; /* where the op saves an O of its own */
    /* A kernel that may round P can also form dS from that P. W allows for it; sigma does so only
     * if it is declared. */
    ts_narrowing reused_p, declared_reused_p;
    double scale_gain; /* max(1, |scale|), since dS may be rounded before it is scaled, or after */

    ts_operand_magnitudes dout;
    double *VS, *WS; /* (A31), (A29). VS leaves out the error of D, which a row's keys share */
    double *VD, *WD; /* scale^2 (A30) and |scale| (A26), for each row */
    unsigned *edges; /* of each row's dS */
    double dk_size, dv_size; /* the most that the tile can add to a sum of each */
} ts_ds_errors;

void ts_ds_errors_start(ts_ds_errors *d, const ts_problem *problem, const ts_bound_request *request,
                        ts_arena *arena);

/* Moves to a tile, and works out all of the above. */
void ts_ds_errors_of_tile(ts_ds_errors *d, int64_t head, int64_t first);

/* (A45) An element's error bound. W and `magnitude` are read, at `at`, only if they are needed. */
static inline ts_error_bound ts_attention_bound(const ts_tile_errors *t, double variance,
                                                const double *W, const double *magnitude,
                                                int64_t at, unsigned edges) {
    if (!t->needs_bounds) {
        return (ts_error_bound){.variance = variance, .is_partial = true};
    }
    if (edges & TS_EDGE_ILL_CONDITIONED) {
        return (ts_error_bound){variance, INFINITY, magnitude[at], edges};
    }
    double least = TS_LEAST_BOUND * sqrt(variance);
    bool is_raised = least > W[at] && ts_variance_is_held(variance);
    return (ts_error_bound){variance, is_raised ? least : W[at], magnitude[at], edges};
}

/* The sizes of attention are of finite inputs alone, so any that is too large is out of range. */
static inline unsigned ts_edge_past(double size, double limit) {
    return size < limit ? 0 : TS_EDGE_RANGE;
}

/* (A1) What rounding to the subnormals of a format can do to a value of this size. */
static inline double ts_underflow(double tiny, double size) {
    return size < tiny ? size : tiny;
}

/* (A1) What a sum of products can lose to underflow: eta for each term, and for 4 more steps. */
static inline double ts_product_floor(const ts_rounding *rounding, ts_summing summing) {
    return (summing.n + 4) * rounding->eta;
}

/* (A21) The usual loss of a P to underflow. A hidden key, whose rho is 0, loses nothing. */
static inline double ts_p_underflow(double tiny, double eta, double p, double rho) {
    return ts_underflow(tiny, p) + (rho == 0 ? 0 : eta);
}

/* (A21) The relative variance of a sum of equal terms, which all round the same way. */
static inline double ts_common_rounding(ts_narrowing terms) {
    return ts_square(terms.u / 2);
}

#endif
