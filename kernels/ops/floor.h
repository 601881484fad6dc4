/* Cheap lower limits on sigma and W, which clear most outputs of a correct kernel without the full
 * error bound. docs/bounds.md derives them. Valid C and CUDA. */
#ifndef TS_KERNELS_OPS_FLOOR_H
#define TS_KERNELS_OPS_FLOOR_H

#include "core/base.h"

/* What is summed for each output element, over the terms t of its matrix product. */
typedef enum ts_term_view {
    TS_TERM_VALUES,     /* t */
    TS_TERM_MAGNITUDES, /* |t| */
    TS_TERM_SQUARES     /* t^2 */
} ts_term_view;

TS_INLINE double ts_viewed(ts_term_view view, double x) {
    return view == TS_TERM_SQUARES ? x * x : view == TS_TERM_MAGNITUDES ? fabs(x) : x;
}

/* (B8) An operand that is not zero counts as at least `least`, or as `flushed` below `tiny`. */
typedef struct ts_sizing {
    double least, tiny, flushed;
} ts_sizing;

TS_INLINE double ts_size_of(ts_sizing sizing, double x) {
    double size = fabs(x);
    double least = size < sizing.tiny ? sizing.flushed : sizing.least;
    return size > 0 && size < least ? least : size;
}

/* Those sums for one output, dense. */
typedef struct ts_term_sums {
    double *squares;
    double *magnitudes; /* NULL until they are needed */
    double *shares;     /* the squares of larger parts that are rounded as one, or NULL: see (F5) */
} ts_term_sums;

/* How far a problem's numbers reach, which decides whether its floors hold. */
typedef struct ts_extremes {
    double inputs[TS_MAX_INPUTS]; /* each one's largest magnitude; 0 for a mask or an absent one */
    double exponent;              /* the largest ts_exponent_size of attention's rows */
} ts_extremes;

/* (F1) The factors by which one output's sums give its floors. */
typedef struct ts_floor {
    double of_squares, of_own_square, of_shares, least_variance;
    double of_magnitudes, of_root_of_shares, least_bound;
    double bound_in_sigmas; /* W is at least this many sigmas too */
} ts_floor;

TS_INLINE double ts_floor_of_variance(const ts_floor *floor, const ts_term_sums *sums,
                                      int64_t index, double reference) {
    double shares = sums->shares ? sums->shares[index] : 0;
    return floor->of_squares * sums->squares[index] +
           floor->of_own_square * (reference * reference) + floor->of_shares * shares +
           floor->least_variance;
}

TS_INLINE double ts_floor_of_bound(const ts_floor *floor, const ts_term_sums *sums, int64_t index,
                                   double sigma) {
    double magnitude = sums->magnitudes ? sums->magnitudes[index] : 0;
    double root = floor->of_root_of_shares > 0 ? sqrt(sums->shares[index]) : 0;
    double bound =
        floor->of_magnitudes * magnitude + floor->of_root_of_shares * root + floor->least_bound;
    return ts_larger(bound, floor->bound_in_sigmas * sigma);
}

/* The variance of an f64 kernel's error can leave fp64's range. */
TS_INLINE bool ts_variance_is_held(double variance) {
    return (variance > 0x1p-1000) & (variance < 0x1p1000);
}

/* Inputs up to this size cannot overflow any sum of a floor or of a full bound. */
#define TS_LARGEST_SCREENED_INPUT 0x1p60

#endif
