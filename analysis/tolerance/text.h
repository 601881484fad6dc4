/* A tolerance in the sentences that a reviewer needs: how often the old one flakes, how often the
 * new one will, and what it still catches. */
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

/* All that there is to say of one group's tolerance, a sentence or two at a time. Where there are
 * two tolerances, they describe the one that is offered first. */
ts_words ts_advice_sentences(const ts_calibration *calibration, const ts_advice *advice,
                             const ts_promise *promise, const ts_defect_runs *runs,
                             ts_arena *arena);

ts_alarms ts_calibration_alarms(const ts_calibration *calibration, ts_arena *arena);

#endif
