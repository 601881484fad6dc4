/* Tolerances for a whole suite, with one promise: the assertions that get one together fail at most
 * `rate` of its runs. The first trials fix each tolerance's proportions. The others give one number
 * each, the largest share of any tolerance that the trial takes, and Wilks' limit on those scales
 * every tolerance. docs/test-suites.md gives the argument. */
#ifndef TS_ANALYSIS_ASSERTIONS_ADVISE_H
#define TS_ANALYSIS_ASSERTIONS_ADVISE_H

#include "analysis/assertions/study.h"

/* Fills in each assertion's tail and advice, and the study's promise and edits. */
bool ts_study_advise(ts_study *study, ts_study_request request, ts_error *error);

#endif
