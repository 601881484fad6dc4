/* One tolerance limit for a whole suite. The first trials, the choosers, fix each assertion's base
 * tolerance. The others give one number each, the largest share of any base that the trial takes,
 * and Wilks' limit on those scales every base. docs/pytest-reference.md gives the argument. */
#ifndef TS_ANALYSIS_ASSERTIONS_SUITE_LIMIT_H
#define TS_ANALYSIS_ASSERTIONS_SUITE_LIMIT_H

#include "analysis/assertions/numbers.h"
#include "analysis/assertions/shape.h"

typedef struct ts_base {
    ts_choosing choosing;
    bool is_covered; /* by the promise */
    double own_rtol; /* before it is shared */
    ts_tolerance tolerance;
} ts_base;

typedef struct ts_suite_limit {
    ts_numbers numbers;
    ts_base *bases; /* of each assertion. Those that share a number have the same value for it */
    double scale;
} ts_suite_limit;

/* Why an assertion gets no tolerance, and why a number that serves it may not change. */
extern const char ts_heavy_tail_reason[], ts_shared_reason[];

/* It sets the study's rate, each assertion's tail, and `why_no_advice` of those that it leaves out.
 */
bool ts_find_suite_limit(ts_study *study, ts_suite_limit *limit, ts_error *error);

#endif
