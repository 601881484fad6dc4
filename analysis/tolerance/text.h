/* The phrases that every account of a tolerance shares, and how the rule in use has fared. */
#ifndef TS_ANALYSIS_TOLERANCE_TEXT_H
#define TS_ANALYSIS_TOLERANCE_TEXT_H

#include "analysis/summary/alarm.h"
#include "analysis/tolerance/detection.h"

/* "suite, kernel, dtype", and any other facets that have a name. */
const char *ts_facet_label(const char *const names[TS_FACET_COUNT], ts_arena *arena);

/* "atol=1e-05, rtol=0.004": the stated parameters that the rule has. */
const char *ts_rule_parameters(const ts_rule *rule, ts_arena *arena);

const char *ts_promise_sentence(const ts_calibration *calibration, double rate, ts_arena *arena);

/* Why a group has no tolerance. */
const char *ts_refusal_sentence(const ts_calibration *calibration, const ts_advice *advice,
                                const ts_promise *promise, ts_arena *arena);

/* The flake rate of the rule in use, with its exact two-sided interval. */
typedef struct ts_flakes {
    double rate, low, high;
    bool too_many; /* more than the rate that was asked for */
    bool proven;   /* few enough, with the request's confidence */
} ts_flakes;

ts_flakes ts_old_flakes(const ts_calibration *calibration, const ts_promise *promise);

/* Whether the rule in use passes all zeros so often that it checks nothing. */
bool ts_old_is_vacuous(const ts_promise *promise);

ts_alarms ts_calibration_alarms(const ts_calibration *calibration, ts_arena *arena);

#endif
