/* A run's summary as JSON, for --json and for the report. Each returns a new
 * reference. */
#ifndef TS_ANALYSIS_SUMMARY_SUMMARY_JSON_H
#define TS_ANALYSIS_SUMMARY_SUMMARY_JSON_H

#include "analysis/summary/summary.h"
#include "core/json.h"

json_t *ts_verdicts_json(const ts_verdict_count *counts);
json_t *ts_alarms_json(const ts_manifest *manifest, ts_alarms alarms, ts_replayer replayer);

json_t *ts_summary_json(const ts_run_file *run, const ts_summary *summary, ts_replayer replayer,
                        ts_arena *arena);

#endif
