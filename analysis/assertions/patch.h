/* A study's edits as a unified diff. No file is written. */
#ifndef TS_ANALYSIS_ASSERTIONS_PATCH_H
#define TS_ANALYSIS_ASSERTIONS_PATCH_H

#include "analysis/assertions/study.h"

/* Reads the files from the working folder, and fails if one is not as the run saw it. */
bool ts_study_patch(ts_study *study, ts_buffer *patch, ts_error *error);

#endif
