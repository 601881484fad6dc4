/* What an assertion's first trials say of its errors: their usual size, and the proportions of the
 * tightest tolerance. Any choice here keeps the promise, since other trials then scale it. */
#ifndef TS_ANALYSIS_ASSERTIONS_SHAPE_H
#define TS_ANALYSIS_ASSERTIONS_SHAPE_H

#include "analysis/assertions/assertion.h"

/* An error this many times the usual one is in a heavy tail. The largest of a million normal draws
 * is 7 times their median size. */
#define TS_TAIL_FACTOR 20.0

typedef struct ts_usual_error {
    double absolute, relative; /* NAN on a device whose first trials never reached the assertion */
} ts_usual_error;

typedef struct ts_choosing {
    const ts_assertion *assertion;
    int count;
    const ts_trial_sample **samples;
    ts_usual_error *usual; /* on each device */
    double least_atol;     /* for an assertion with no rtol */
} ts_choosing;

/* From the kept trials of each device up to its entry of `last_choosers`. */
ts_choosing ts_choosing_of(const ts_assertion *assertion, const int64_t *last_choosers, int devices,
                           ts_arena *arena);

/* How many times the usual error a trial's is, both as it is and relative to the expected values.
 */
double ts_tail_size(const ts_choosing *choosing, const ts_trial_sample *sample);

/* 0 for an assertion that has no rtol, or whose best one would add nothing to its atol. */
double ts_chosen_rtol(const ts_choosing *choosing);

/* Whether an rtol adds nothing to its atol, on those trials' values. */
bool ts_is_rtol_idle(const ts_choosing *choosing, ts_tolerance tolerance);

/* The atol that passes all of those trials at this rtol. If the assertion's tolerance is computed,
 * it is the share of that tolerance which does. */
double ts_chosen_atol(const ts_choosing *choosing, double rtol);

/* The share of such a tolerance that a trial takes, with room for the test's own rounding. */
double ts_share_taken(const ts_assertion *assertion, const ts_trial_sample *sample,
                      ts_tolerance tolerance);

/* How many times as much the first tolerance allows as the second, on those trials' values. */
double ts_looseness(const ts_choosing *choosing, ts_tolerance first, ts_tolerance second);

/* Whether all zeros or a flipped sign would pass in most of those trials. */
bool ts_would_be_vacuous(const ts_choosing *choosing, ts_tolerance tolerance);

#endif
