/* The cheap first step of a verdict: see clearing.h. */
#ifndef TS_ANALYSIS_MEASURE_SCREENING_H
#define TS_ANALYSIS_MEASURE_SCREENING_H

#include "analysis/measure/clearing.h"
#include "analysis/measure/verdict.h"
#include "kernels/ops/error_bound.h"

/* Whether the sums of all of an output's inexact elements clear it. The tensor needs no data. */
bool ts_clears(const ts_clearing *clearing, const ts_rounding *rounding, const ts_tensor *output);

/* Returns a bit for each output that is cleared, whose judgement it fills. That is none unless the
 * reference has kept a screen. It leaves nothing in the arena. */
unsigned ts_screen_outputs(const ts_problem *problem, const ts_reference *reference,
                           const ts_rounding *rounding, const ts_observed *observed,
                           ts_judgement *judgements, ts_arena *arena);

#endif
