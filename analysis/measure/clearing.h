/* Clears an output by floors under its sigma and W. An output that is cleared would be `ok` by the
 * full bounds, and nothing is known of one that is not. Valid C and CUDA. */
#ifndef TS_ANALYSIS_MEASURE_CLEARING_H
#define TS_ANALYSIS_MEASURE_CLEARING_H

#include "analysis/measure/excess.h"
#include "kernels/ops/floor.h"

/* Over an output's inexact elements. Zero-initialise one to start. */
typedef struct ts_clearing {
    double score;           /* the largest excess over its floor of sigma */
    double outward, inward; /* the sums of the leans of each sign: see ts_lean_of */
    int64_t unusual;        /* elements that the floor of sigma does not clear */
    int64_t unbounded;      /* those that only the floor of W does not */
} ts_clearing;

TS_INLINE void ts_clearing_add(ts_clearing *clearing, const ts_format *format,
                               const ts_floor *floor, const ts_term_sums *sums, int64_t index,
                               double actual, double reference) {
    double variance = ts_floor_of_variance(floor, sums, index, reference);
    double root = sqrt(variance);
    double bound = ts_floor_of_bound(floor, sums, index, root);
    double sigma = root > bound ? bound : root;
    double excess = ts_plain_excess(format, actual, reference);
    if (!(fabs(actual) < format->largest && ts_variance_is_held(variance) &&
          excess <= TS_USUAL_SIGMAS * sigma)) {
        clearing->unusual++;
        return;
    }
    double lean = ts_lean_of(actual, reference, ts_float_ulp(format, reference), excess, sigma);
    clearing->unbounded += excess > bound;
    clearing->score = ts_larger(clearing->score, excess / sigma);
    clearing->outward += lean > 0 ? lean : 0;
    clearing->inward -= lean < 0 ? lean : 0;
}

TS_INLINE void ts_clearing_merge(ts_clearing *clearing, const ts_clearing *other) {
    clearing->score = ts_larger(clearing->score, other->score);
    clearing->outward += other->outward;
    clearing->inward += other->inward;
    clearing->unusual += other->unusual;
    clearing->unbounded += other->unbounded;
}

#endif
