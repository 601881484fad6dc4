/* Passes over the points that lie under a hull, which are nearly all. Private to hull.c. A filter
 * may let a hidden point through, but never stops one that would be a vertex. So its arithmetic may
 * differ between SIMD paths, and the hull is the same. */
#ifndef TS_ANALYSIS_MEASURE_HULL_FILTER_H
#define TS_ANALYSIS_MEASURE_HULL_FILTER_H

#include "analysis/measure/hull.h"

enum {
    TS_HULL_FILTER_LOAD = 512 /* the most points that are sifted at once */
};

void ts_hull_filter_set(ts_hull_filter *hull_filter, const ts_point *vertices, int size);

/* Lists the points that get through, in order, and returns how many there are. */
int ts_hull_filter_sift(const ts_hull_filter *hull_filter, const double *ref, const double *err,
                        int count, int *through);

#endif
