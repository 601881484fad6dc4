/* A study as JSON. docs/pytest-reference.md lists the fields. */
#ifndef TS_ANALYSIS_ASSERTIONS_STUDY_JSON_H
#define TS_ANALYSIS_ASSERTIONS_STUDY_JSON_H

#include "analysis/assertions/study.h"

json_t *ts_study_json(const ts_study *study);

#endif
