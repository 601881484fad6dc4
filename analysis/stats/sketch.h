/* The distribution of any number of values that are not negative, in little memory: a histogram of
 * 64 bins an octave, each of which remembers its largest value. So a quantile is a value that
 * occurred, is never too small, and is at most 1.6% too large. */
#ifndef TS_ANALYSIS_STATS_SKETCH_H
#define TS_ANALYSIS_STATS_SKETCH_H

#include "core/memory.h"

typedef struct ts_sketch_bin {
    int64_t count;
    double largest;
} ts_sketch_bin;

/* Zero-initialise one to start. Its bins live in the arena. */
typedef struct ts_sketch {
    int64_t count, zeros, infinities;
    int first_octave, octave_count;
    ts_sketch_bin **octaves; /* NULL for an empty one */
} ts_sketch;

/* Ignores a NaN. */
void ts_sketch_add(ts_sketch *sketch, double value, ts_arena *arena);

/* The least value that `share` of them do not exceed, or NAN of none. */
double ts_sketch_quantile(const ts_sketch *sketch, double share);

#endif
