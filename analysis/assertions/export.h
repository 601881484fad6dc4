/* A run of pytest as one flat table, with a row for each trial of each test and assertion. */
#ifndef TS_ANALYSIS_ASSERTIONS_EXPORT_H
#define TS_ANALYSIS_ASSERTIONS_EXPORT_H

#include "analysis/summary/export.h"

/* As ts_export. It has no use for the replayer. */
bool ts_export_trials(ts_run_file *run, const ts_export_request *request, ts_arena *arena,
                      int64_t *rows, ts_error *error);

#endif
