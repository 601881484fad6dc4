/* The part of calibrating that looks at no error: which parameter is free, which groups get a
 * promise, at what rate, and which share a tolerance. */
#ifndef TS_ANALYSIS_TOLERANCE_PLAN_H
#define TS_ANALYSIS_TOLERANCE_PLAN_H

#include "analysis/tolerance/calibrate.h"

/* Sets `rule_param` and `chooses_rtol` from the request, or says why the run cannot answer it. */
bool ts_plan_rule_param(const ts_run_file *run, ts_calibration *calibration, ts_error *error);

/* Sets `advice` and `notes` from the groups. */
void ts_plan_advice(ts_calibration *calibration, ts_arena *arena);

/* The row of the suite's rules that is this very rule, or -1. */
int ts_listed_rule(const ts_suite_info *suite, const ts_rule *rule);

#endif
