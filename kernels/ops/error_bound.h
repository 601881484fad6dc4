/* How far a correct kernel may lie from the reference. An op's `bound` answers a request with a
 * ts_error_bound for each wanted element; analysis/measure/verdict.c turns those into a verdict.
 * docs/bounds.md has the notation, and derives the equations (B1) to (B10). */
#ifndef TS_KERNELS_OPS_ERROR_BOUND_H
#define TS_KERNELS_OPS_ERROR_BOUND_H

#include "core/precision.h"
#include "kernels/ops/op.h"

#include <math.h>

/* A ts_precision with every default settled for one problem. */
typedef struct ts_rounding {
    double u;         /* the unit roundoff of arithmetic, with the reference's own added */
    double u_sum;     /* of the additions of a sum: less than u, if only `steps` are narrow */
    double u_part;    /* of a sum's few partial sums, where those are narrower; or 0 */
    double u_product; /* of the accumulator of matrix products, where that is narrower */
    double cut;       /* the relative error of an operand of a product: 2^-10 under tf32, or 0 */
    bool truncating;
    int64_t depth;    /* the longest chain of additions */
    unsigned rounded; /* TS_ROUNDED_ bits */
    double eta;       /* what one operation can lose to underflow, flushing included */
    double eta_sum; /* that of the accumulator alone, where only steps or partial sums are narrow */
    double range;   /* sums of magnitudes below this cannot overflow */
    double largest_operand;
} ts_rounding;

ts_rounding ts_rounding_settle(const ts_problem *problem, const ts_precision *precision);

/* (B11) Lets a few parts of each sum be rounded to a 16-bit dtype. Any other changes nothing. */
void ts_narrow_partial_sums(ts_rounding *rounding, ts_dtype dtype);

/* The factors of a sum of n terms t, added in any order: its error is at most g S|t|, where S is
 * the sum over the terms, and usually has the variance a ((S t)^2 + S t^2). */
typedef struct ts_summing {
    double n, g, a;
} ts_summing;

/* For a sum that is no part of a matrix product. */
ts_summing ts_summing_plain(const ts_rounding *rounding, int64_t n);

/* For the sums of a matrix product, whose terms' operands are measured by ts_operand_sizes. */
ts_summing ts_summing_products(const ts_rounding *rounding, int64_t n);

static inline double ts_square(double x) {
    return x * x;
}

/* (B5) */
static inline double ts_sum_variance(ts_summing summing, double sum, double sum_of_squares) {
    return summing.a * (sum * sum + sum_of_squares);
}

/* (B8) Writes |x|, or its square, except that a subnormal counts for more: tensor cores align on it
 * as if it were normal, and other hardware flushes it. `sizes` may be x. */
void ts_operand_sizes(const ts_rounding *rounding, ts_dtype dtype, const double *x, int64_t count,
                      bool squared, double *sizes);

ts_sizing ts_sizing_of(const ts_rounding *rounding, ts_dtype dtype);

/* (B9) Rounding x to a format moves it by at most u |x| + tiny, while |x| is below `largest`. */
typedef struct ts_narrowing {
    double u, tiny, largest;
} ts_narrowing;

/* Unless `happens`, the narrowing returned changes nothing. */
ts_narrowing ts_narrowing_to(ts_dtype dtype, bool happens);

/* The edge rules, as bits. */
enum {
    /* A NaN or infinity among the inputs may reach this element, so any such value is right. It
     * must arrive if the reference is not finite. */
    TS_EDGE_SPOILED = 1,
    /* Under these three, an element that is not within rounding of the reference is unjudged. */
    TS_EDGE_RANGE = 2,
    TS_EDGE_ILL_CONDITIONED = 4,
    TS_EDGE_DISPUTED = 8,   /* correct kernels treat a non-finite input differently */
    TS_EDGE_FREE = 16,      /* the op does not define the element */
    TS_EDGE_MAY_SPOIL = 32, /* as TS_EDGE_DISPUTED, but only for a value that is not finite */
    TS_EDGE_UNKNOWN = 64    /* no bound could be estimated, so this too leaves it unjudged */
};

/* (B10) `size` bounds every intermediate of the element. It must be NaN or infinite if an input
 * that they depend on is. */
static inline unsigned ts_edge_of_size(const ts_rounding *rounding, double size) {
    return size < rounding->range ? 0 : isfinite(size) ? TS_EDGE_RANGE : TS_EDGE_SPOILED;
}

/* The errors are those before the output's own rounding. */
typedef struct ts_error_bound {
    double variance;  /* sigma squared */
    double bound;     /* W, the worst case */
    double magnitude; /* the sum of the magnitudes of the terms that add up to the element */
    unsigned edges;
    /* Unless the request needs bounds, an op whose W is costly may give the variance alone. Its W
     * is then never under TS_LEAST_BOUND sigmas, and a variance of NAN says "ask again". */
    bool is_partial;
} ts_error_bound;

#define TS_LEAST_BOUND 2.0

/* (B6) The error bound of a sum, from the sums of its terms, their magnitudes and their squares. */
static inline ts_error_bound ts_bound_of_sum(const ts_rounding *rounding, ts_summing summing,
                                             double sum, double magnitude, double sum_of_squares) {
    double eta = rounding->eta;
    return (ts_error_bound){ts_sum_variance(summing, sum, sum_of_squares) + summing.n * eta * eta,
                            summing.g * magnitude + 2 * (summing.n + 2) * eta, magnitude,
                            ts_edge_of_size(rounding, magnitude)};
}

/* (F1) The same sigma, and a floor of W. The `shares` are the terms' squares again. */
static inline ts_floor ts_floor_of_sum(const ts_rounding *rounding, ts_summing summing) {
    ts_error_bound least = ts_bound_of_sum(rounding, summing, 0, 0, 0);
    return (ts_floor){.of_squares = summing.a,
                      .of_own_square = summing.a,
                      .least_variance = least.variance,
                      .of_root_of_shares = summing.g,
                      .least_bound = least.bound};
}

/* The largest finite magnitude in a dense tensor. */
double ts_largest_finite(const ts_tensor *tensor);

typedef struct ts_wanted {
    int64_t count;
    const int64_t *indices; /* rising */
} ts_wanted;

/* The bounds of some elements of one output, in arrays so that they can be judged as vectors. */
typedef struct ts_error_bounds {
    int output, count;
    int64_t indices[TS_GATHER];
    double variance[TS_GATHER], bound[TS_GATHER], magnitude[TS_GATHER];
    unsigned edges[TS_GATHER];
    bool is_partial[TS_GATHER];
} ts_error_bounds;

static inline ts_error_bound ts_error_bounds_at(const ts_error_bounds *s, int i) {
    return (ts_error_bound){s->variance[i], s->bound[i], s->magnitude[i], s->edges[i],
                            s->is_partial[i]};
}

typedef struct ts_bound_request {
    ts_rounding rounding;
    ts_wanted wanted[TS_MAX_OUTPUTS];
    bool needs_bounds;
    void (*receive)(void *context, const ts_error_bounds *bounds);
    void *context;
    ts_error_bounds *given; /* the bounds that wait for `receive`; ts_bound_ask sets it */
} ts_bound_request;

/* Has the op answer a request. It leaves nothing in the arena. */
void ts_bound_ask(const ts_problem *problem, const ts_reference *reference,
                  ts_bound_request *request, ts_arena *arena);

/* Passes the waiting bounds to `receive`. */
void ts_bound_deliver(const ts_bound_request *request);

/* An op calls this once for each wanted element, in rising order within each output. */
static inline void ts_bound_give(const ts_bound_request *request, int output, int64_t index,
                                 ts_error_bound element) {
    ts_error_bounds *s = request->given;
    if (s->count == TS_GATHER || s->output != output) {
        ts_bound_deliver(request);
        s->output = output;
    }
    int i = s->count++;
    s->indices[i] = index;
    s->variance[i] = element.variance;
    s->bound[i] = element.bound;
    s->magnitude[i] = element.magnitude;
    s->edges[i] = element.edges;
    s->is_partial[i] = element.is_partial;
}

/* Gives many partial bounds at once. variances[0] is that of the element at index `start`. */
void ts_give_variances(const ts_bound_request *request, int output, ts_wanted wanted, int64_t start,
                       const double *variances);

/* Removes the indices below `end` from the front of a list, and returns them. */
ts_wanted ts_wanted_take(ts_wanted *wanted, int64_t end);

#endif
