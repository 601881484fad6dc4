/* Running sums and maxima of the differences between two tensors, a tile at a time. Private to
 * measuring. Sums are kept in a fixed number of lanes, so their order is the same everywhere. */
#ifndef TS_ANALYSIS_MEASURE_ERROR_SUMS_H
#define TS_ANALYSIS_MEASURE_ERROR_SUMS_H

#include "analysis/measure/totals.h"

enum {
    /* Arrays a whole page apart would make each load wait for the store to its neighbour. */
    TS_TILE_ROOM = TS_TILE + 72
};

/* `actual` and `expected` have room to be padded to whole lanes, unless they are whole already. */
typedef struct ts_error_tile {
    int count;
    double *expected;
    _Alignas(64) double actual[TS_TILE_ROOM];
    /* Written by ts_tally_add: zero where either side is not finite. */
    double magnitude[TS_TILE_ROOM]; /* |expected| */
    double error[TS_TILE_ROOM];     /* |actual - expected| */
    ts_sums sums;                   /* its max_rel may be 0, unless that is the largest so far */
    bool is_ordinary;               /* every element is finite on both sides */
} ts_error_tile;

/* Zero-initialise one to start. */
typedef struct ts_tally {
    ts_sums sums;        /* over the elements where both sides are finite */
    int64_t worst_index; /* of max_err */
    int64_t skipped;     /* the other elements */
    int64_t unmatched;   /* those of them where the two sides differ */
    int64_t shared_nans; /* those where both are NaN */
    bool actual_nan;
} ts_tally;

/* `first` is the index of the tile's first element, and `dtype` gives the ulp. */
void ts_tally_add(ts_tally *tally, ts_error_tile *tile, int64_t first, ts_dtype dtype);

void ts_tally_merge(ts_tally *tally, const ts_tally *later);

/* Rounds values to a dtype, and back to fp64. */
void ts_round_run(ts_dtype dtype, const double *values, int count, double *rounded);

#endif
