/* Decides which of a suite's tolerances should change, and which of those a patch may edit. */
#ifndef TS_ANALYSIS_ASSERTIONS_ADVISE_H
#define TS_ANALYSIS_ASSERTIONS_ADVISE_H

#include "analysis/assertions/study.h"

/* Fills in each assertion's tail and advice, and the study's promise and edits. */
bool ts_study_advise(ts_study *study, ts_study_request request, ts_error *error);

#endif
