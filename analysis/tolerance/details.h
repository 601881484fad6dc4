/* All that there is to say of one group's tolerance, as a row for each topic. `--verbose` and the
 * report show every row, and the brief answer only the warnings. */
#ifndef TS_ANALYSIS_TOLERANCE_DETAILS_H
#define TS_ANALYSIS_TOLERANCE_DETAILS_H

#include "analysis/tolerance/detection.h"

typedef struct ts_detail {
    const char *topic;
    const char *text; /* whole sentences, which can be read without the topic */
    bool is_warning;  /* it changes what the user should do */
} ts_detail;

typedef struct ts_details {
    int count;
    ts_detail *items;
    double least_error; /* as in a ts_power */
} ts_details;

/* Where there are two tolerances, these describe the one that is offered first. */
ts_details ts_details_of(const ts_calibration *calibration, const ts_advice *advice,
                         const ts_promise *promise, const ts_defect_runs *runs, ts_arena *arena);

#endif
