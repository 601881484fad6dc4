/* One HTML file that needs no network: the run's numbers as JSON, and the script that draws them.
 * page.html, page.css and the scripts beside this file are compiled in. */
#ifndef TS_ANALYSIS_REPORT_REPORT_H
#define TS_ANALYSIS_REPORT_REPORT_H

#include "analysis/tolerance/detection.h"

typedef struct ts_report {
    const char *page;
    const char *answer; /* its first sentence */
} ts_report;

/* A ts_is_own_output for such a page. */
bool ts_is_report(const char *path, const char *start, size_t size);

/* The calibration is of the rule allclose, and is not split beyond suite, kernel and dtype. */
bool ts_report_make(const ts_calibration *calibration, const ts_defect_runs *runs,
                    ts_replayer replayer, ts_arena *arena, ts_report *report, ts_error *error);

/* The page as far as its body, with its title and its style. */
const char *ts_report_head(ts_arena *arena);

#endif
