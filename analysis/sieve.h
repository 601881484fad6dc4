/* Passes over the points that lie under a hull, which are nearly all. Private to hull.c. A sieve
 * may let a hidden point through, but never stops one that would be a vertex. So its arithmetic may
 * differ between SIMD paths, and the hull is the same. */
#ifndef TS_ANALYSIS_SIEVE_H
#define TS_ANALYSIS_SIEVE_H

#include "analysis/hull.h"

/* There is at least one vertex. */
void ts_sieve_set(ts_sieve *sieve, const ts_point *vertices, int size);

/* The first point from `at` on that gets through, or `count`. */
int ts_sieve_next(const ts_sieve *sieve, const double *ref, const double *err, int at, int count);

#endif
