/* Whether any assertion's error grew from one run of pytest to another. Trials of one number have
 * the same data in both, so they are compared in pairs. */
#ifndef TS_ANALYSIS_ASSERTIONS_GROWTH_H
#define TS_ANALYSIS_ASSERTIONS_GROWTH_H

#include "analysis/assertions/study.h"

enum {
    TS_FEWEST_PAIRS = 20
};

typedef enum ts_error_change {
    TS_ERROR_GREW,
    TS_NEWLY_FAILS, /* with no error to compare: it raises, crashes or is no longer reached */
    TS_ERROR_SHRANK,
    TS_ERROR_SAME,
    TS_ONLY_OLD,
    TS_ONLY_NEW,
    TS_TOO_FEW_PAIRS,
    TS_ERROR_CHANGE_COUNT
} ts_error_change;

extern const char *const ts_error_change_names[TS_ERROR_CHANGE_COUNT];

typedef struct ts_assertion_change {
    const ts_assertion *old, *new; /* one may be NULL */
    ts_error_change change;
    int64_t pairs;
    double ratio;  /* of the mean errors, new to old */
    int64_t trial; /* in which the error grew most, or the assertion failed */
} ts_assertion_change;

typedef struct ts_assertion_changes {
    int count;
    ts_assertion_change *items; /* regressions first, the largest leading */
    int counts[TS_ERROR_CHANGE_COUNT];
} ts_assertion_changes;

/* With nothing changed, the chance of any false alarm is at most 1%. */
bool ts_compare_studies(const ts_study *old, const ts_study *new, double min_change,
                        ts_assertion_changes *changes, ts_error *error);

#endif
