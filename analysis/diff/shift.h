/* Measures how one series differs from another. Whether that matters is for diff.h to say, since
 * only it knows how many such measurements there are. */
#ifndef TS_ANALYSIS_DIFF_SHIFT_H
#define TS_ANALYSIS_DIFF_SHIFT_H

#include "analysis/diff/series.h"

enum {
    TS_OLD,
    TS_NEW,
    TS_FEWEST_COMPARED = 10 /* cases on each side; with fewer, no test can tell anything */
};

/* The cases that are compared: the same inputs on both sides where there are such, and otherwise
 * each side's fair draws. */
typedef struct ts_matching {
    const ts_series *series[2];
    bool paired;
    int64_t counts[2];
    uint32_t *rows[2];
} ts_matching;

ts_matching ts_match(const ts_series *old, const ts_series *new, ts_arena *arena);

/* The cases whose feature is at most, or at least, a limit. */
typedef struct ts_slice {
    int feature;
    bool upper;
    float limit;
} ts_slice;

/* The lowest and the highest quarter by each feature that varies. Returns how many. */
int ts_slices_of(const ts_matching *matching, ts_arena *arena, ts_slice **slices);

typedef struct ts_shift {
    int64_t cases;    /* on the smaller side; with too few, the rest is as for no change */
    double ratio;     /* new to old */
    double low, high; /* its 95% interval; NAN where there is none */
    double z;         /* positive when the new side's values are the larger */
    double p;         /* two-sided */
} ts_shift;

typedef struct ts_column_shifts {
    double medians[2];
    ts_shift typical; /* of geometric means, by a rank test */
    ts_shift tail;    /* of a high quantile, by counting the cases above it */
    double tail_quantile;
    ts_shift *slices;    /* `typical`, within each slice */
    int64_t worst_index; /* the case that gained most, when paired; or -1 */
} ts_column_shifts;

/* Only once for each column, since it rescales the series' errors. */
ts_column_shifts ts_measure_column(const ts_matching *matching, int column, const ts_slice *slices,
                                   int slice_count, ts_arena *arena);

typedef struct ts_verdict_shift {
    int64_t counts[2];
    int64_t gained, lost; /* on the same inputs, when paired */
    int64_t
        first_index; /* of a case that has it on the new side, and if paired only there; or -1 */
    double p;        /* two-sided, when not paired */
} ts_verdict_shift;

/* Counts the cases that have any of these marks. */
ts_verdict_shift ts_measure_marks(const ts_matching *matching, unsigned marks);

#endif
