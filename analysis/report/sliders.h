/* The tables behind the report's sliders: for each stop of atol and rtol, how many right cases
 * fail, and how many wrong ones are caught. */
#ifndef TS_ANALYSIS_REPORT_SLIDERS_H
#define TS_ANALYSIS_REPORT_SLIDERS_H

#include "analysis/tolerance/power.h"

/* Walks the run. Returns a new array with a table for each advice, until they grow too large for a
 * page; or NULL on failure. */
json_t *ts_sliders_json(const ts_calibration *calibration, const ts_defect_runs *runs,
                        ts_error *error);

#endif
