/* A study as one offline HTML page, with no script. */
#ifndef TS_ANALYSIS_ASSERTIONS_PAGE_H
#define TS_ANALYSIS_ASSERTIONS_PAGE_H

#include "analysis/assertions/study.h"

const char *ts_study_page(const ts_study *study);

#endif
