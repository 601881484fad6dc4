/* The tables behind the report's sliders: for each stop of atol and rtol, how many right cases
 * fail, and how many wrong ones are caught. */
#ifndef TS_ANALYSIS_REPORT_SLIDERS_H
#define TS_ANALYSIS_REPORT_SLIDERS_H

#include "analysis/tolerance/detection.h"

typedef struct ts_sliders ts_sliders;

ts_sliders *ts_sliders_start(const ts_calibration *calibration, ts_arena *arena);

/* Takes each record of a walk. */
void ts_sliders_add(ts_sliders *sliders, const ts_record *record);

/* A new array with a table for each advice, until they grow too large for a page. */
json_t *ts_sliders_json(const ts_sliders *sliders, const ts_defect_runs *runs);

#endif
