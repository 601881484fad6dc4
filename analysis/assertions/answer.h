/* A whole study in a few sentences, for the terminal and for the report. */
#ifndef TS_ANALYSIS_ASSERTIONS_ANSWER_H
#define TS_ANALYSIS_ASSERTIONS_ANSWER_H

#include "analysis/assertions/sites.h"

typedef struct ts_test_counts {
    int tests, skipped;
    int unmeasured; /* that passed, with no tolerance that we could measure */
    int assertions; /* that have a tolerance */
} ts_test_counts;

ts_test_counts ts_study_counts(const ts_study *study);

/* "3 flaky and 2 vacuous, of 41 assertions in 120 tests. Based on 400 trials on x86_64." */
const char *ts_study_headline(const ts_study *study);

/* Sentences on what was not measured, and on the seeds. */
ts_words ts_study_notes(const ts_study *study);

/* Says that a suite has nothing to measure, and returns false. */
bool ts_fail_unmeasured(bool has_run_a_test, ts_error *error);

/* What the advice promises, or why there is none. */
const char *ts_study_promise(const ts_study *study);

#endif
