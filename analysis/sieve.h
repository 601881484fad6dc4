/* Passes over the points that lie under a hull, which are nearly all. Private to hull.c. A sieve
 * may let a hidden point through, but never stops one that would be a vertex. So its arithmetic may
 * differ between SIMD paths, and the hull is the same. */
#ifndef TS_ANALYSIS_SIEVE_H
#define TS_ANALYSIS_SIEVE_H

#include "analysis/hull.h"

enum {
    TS_SIEVE_LOAD = 512 /* the most points that are sifted at once */
};

void ts_sieve_set(ts_sieve *sieve, const ts_point *vertices, int size);

/* Lists the points that get through, in order, and returns how many there are. */
int ts_sieve_sift(const ts_sieve *sieve, const double *ref, const double *err, int count,
                  int *through);

#endif
