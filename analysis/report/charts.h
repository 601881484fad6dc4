/* The numbers behind the report's charts of errors and verdicts, gathered in the summary's walk. */
#ifndef TS_ANALYSIS_REPORT_CHARTS_H
#define TS_ANALYSIS_REPORT_CHARTS_H

#include "analysis/summary/summary.h"

typedef struct ts_charts ts_charts;

/* `by` is the summary's. */
ts_charts *ts_charts_start(const ts_manifest *manifest, ts_words by, ts_arena *arena);

/* Takes each record of a walk, with its shape. */
void ts_charts_add(ts_charts *charts, const ts_record *record);

/* A new reference to one kernel's distributions, sizes and devices. */
json_t *ts_charts_json(const ts_charts *charts, const ts_kernel_summary *kernel);

#endif
