/* Tolerances as JSON, for --json and for the report. */
#ifndef TS_ANALYSIS_TOLERANCE_JSON_H
#define TS_ANALYSIS_TOLERANCE_JSON_H

#include "analysis/tolerance/detection.h"
#include "core/json.h"

/* Of `recommend`, or of `audit` when that was the request. Returns a new reference. */
json_t *ts_calibration_json(const ts_calibration *calibration, const ts_defect_runs *runs,
                            ts_replayer replayer, ts_arena *arena);

#endif
