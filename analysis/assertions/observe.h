/* Measures one call of an assertion in a user's test, and joins the calls of one trial. The result
 * has the narrowest dtype that holds the values, since tests often widen them before comparing. */
#ifndef TS_ANALYSIS_ASSERTIONS_OBSERVE_H
#define TS_ANALYSIS_ASSERTIONS_OBSERVE_H

#include "analysis/measure/result.h"

typedef struct ts_compared {
    ts_dtype dtype;
    const void *data;
} ts_compared;

/* |first - second| <= atol + rtol * |second|, for each element. */
ts_result ts_observe_elements(ts_compared first, ts_compared second, int64_t count, double atol,
                              double rtol);

/* The same, from the numbers that python/tolsweep/suites/on_card.py has reduced the sides to. */
ts_result ts_observe_reduced(ts_dtype dtype, const double *numbers, int64_t count, double atol,
                             double rtol);

/* A metric that must stay below its limit, or above it. */
ts_result ts_observe_metric(double value, double limit, bool is_upper);

/* A failure, or a test's outcome, that has no numbers. */
ts_result ts_observe_nothing(void);

/* The calls of one trial are one sample, which passes only if they all do. */
void ts_observations_join(ts_result *sample, const ts_result *call);

/* The largest share of atol + rtol * ref that any error under the hull takes. */
double ts_hull_share(const ts_point *points, int size, double atol, double rtol);

/* The spacing of a float format's numbers, relative to their size. */
double ts_epsilon_of(ts_dtype dtype);

#endif
