/* What measuring adds up over an output, and in which order. A card keeps to the same order, so
 * it gets the same bits. Valid C and CUDA. */
#ifndef TS_ANALYSIS_MEASURE_TOTALS_H
#define TS_ANALYSIS_MEASURE_TOTALS_H

#include "analysis/measure/clearing.h"
#include "analysis/measure/hull.h"

enum {
    TS_TALLY_LANES = 8,   /* a tile's elements are added in so many separate sums */
    TS_TILE = 512,        /* a tile's arrays stay in the first-level cache */
    TS_STRETCH = 1 << 19, /* elements whose tiles are added apart, perhaps on another core */
    TS_MAX_RULES = 16     /* in one suite */
};

TS_INLINE double ts_sum_of_tally_lanes(const double x[TS_TALLY_LANES]) {
    return ((x[0] + x[4]) + (x[1] + x[5])) + ((x[2] + x[6]) + (x[3] + x[7]));
}

typedef struct ts_sums {
    double max_err, max_rel, max_ulps, max_ref;
    double sum_ref, sum_signed, sum_sq_err, sum_sq_ref, sum_sq_actual;
} ts_sums;

/* What a rule allows each element. */
typedef struct ts_element_limit {
    double atol, rtol;
    bool is_either; /* the larger of its two parts counts, and not their sum */
} ts_element_limit;

TS_INLINE bool ts_misses_limit(ts_element_limit limit, double magnitude, double error) {
    double relative = limit.rtol * magnitude;
    return error > (limit.is_either ? ts_larger(limit.atol, relative) : limit.atol + relative);
}

/* All that a card finds in some of an output's elements. */
typedef struct ts_tile_totals {
    ts_sums sums;
    int64_t worst_index;
    int64_t inexact;
    int64_t shared_infinities;
    int64_t irregular; /* things that only the CPU measures, such as a NaN */
    int64_t misses[TS_MAX_RULES];
    ts_clearing clearing;
    int hull_size;
    ts_point hull[TS_HULL_WORKING_SIZE];
} ts_tile_totals;

#endif
