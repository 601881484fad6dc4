/* One tile's sums and maxima, before their lanes are joined. Private to error_sums.c. */
#ifndef TS_ANALYSIS_MEASURE_ERROR_SUMS_LANES_H
#define TS_ANALYSIS_MEASURE_ERROR_SUMS_LANES_H

#include "analysis/measure/error_sums.h"

#define TS_EXPONENT_BITS 0x7ff0000000000000LL

typedef struct ts_tally_task {
    const double *actual, *expected;
    int count;           /* whole lanes */
    double least_binade; /* the dtype's smallest normal number */
    double near_rel;     /* a hair under the largest relative error so far */
} ts_tally_task;

typedef double ts_lanes[TS_TALLY_LANES];

typedef struct ts_tally_lanes {
    ts_lanes ref, signed_err, sq_err, sq_ref, sq_actual;
    ts_lanes max_err, max_ref;
    ts_lanes binades; /* twice the largest error over the power of two below its magnitude */
    ts_lanes near;    /* negative unless a relative error reaches near_rel */
} ts_tally_lanes;

/* Also writes the tile's `magnitude` and `error`. */
void ts_tally_lanes_avx2(const ts_tally_task *task, ts_error_tile *tile, ts_tally_lanes *lanes);
void ts_tally_lanes_avx512(const ts_tally_task *task, ts_error_tile *tile, ts_tally_lanes *lanes);

#endif
