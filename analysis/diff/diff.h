/* Did accuracy or speed change between two runs, or two kernels, by how much, and where? A change
 * counts when it is both large enough and significant, with the number of comparisons allowed for:
 * two sides that differ only by chance show one in under 5% of diffs. */
#ifndef TS_ANALYSIS_DIFF_DIFF_H
#define TS_ANALYSIS_DIFF_DIFF_H

#include "analysis/diff/shift.h"

#define TS_USUAL_MIN_CHANGE 0.05
#define TS_MOST_MIN_CHANGE 1e9

typedef struct ts_diff_request {
    ts_run_file *runs[2];   /* the same one twice, for two kernels in one run */
    const char *kernels[2]; /* both NULL to match them by name */
    double min_change;
    bool gates_speed;
    bool strict; /* `imprecise`, `suspect` and `unjudged` are findings too */
    ts_words by; /* the parameters whose values are compared one by one */
} ts_diff_request;

typedef enum ts_change {
    TS_BETTER = -1,
    TS_SAME,
    TS_WORSE
} ts_change;

typedef struct ts_column_diff {
    ts_column_shifts shifts;
    ts_change typical, tail;
    int slice; /* the one that got worst, if that is news beside `typical`; or -1 */
} ts_column_diff;

/* One kernel and dtype of one suite, on both sides. */
typedef struct ts_pair_diff {
    int suites[2], kernels[2];
    ts_dtype dtype;
    const char *params; /* or NULL */
    bool paired;
    int64_t counts[2];
    int slice_count;
    ts_slice *slices;
    ts_column_diff columns[TS_MAX_OUTPUTS + 1]; /* as in a ts_series */
    ts_verdict_shift findings, unsupported;
    ts_verdict_shift imprecise; /* the cases that are so, or worse */
    ts_change findings_change, imprecise_change;
    ts_verdict_shift missing[TS_MAX_OUTPUTS]; /* the cases in which each output was not given */
    unsigned dropped_outputs;                 /* a bit for each for which that got worse */
} ts_pair_diff;

typedef struct ts_diff {
    ts_diff_request request;
    int count;
    ts_pair_diff *pairs;
    bool enough_cases; /* in at least one pair */
    bool less_accurate, slower, drops_outputs, regression;
    ts_words notes; /* on what could not be compared, and why */
} ts_diff;

/* Fails with TS_BAD_INPUT, and the reasons, when no case has a counterpart. */
bool ts_diff_runs(const ts_diff_request *request, ts_arena *arena, ts_diff *diff, ts_error *error);

/* Worse if any part of the column got worse. */
ts_change ts_column_change(const ts_column_diff *column);

#endif
