/* Whether large cases need a much wider tolerance than small ones, in which case one constant is
 * needlessly loose for most of them. */
#ifndef TS_ANALYSIS_TOLERANCE_GROWTH_H
#define TS_ANALYSIS_TOLERANCE_GROWTH_H

#include "analysis/tolerance/calibrate.h"

/* Of the smallest and the largest quarter of a group's kept cases, by one size. */
typedef struct ts_growth {
    const char *size;               /* its name; NULL when the need grows with none */
    int64_t small_size, large_size; /* the quarters' inner ends */
    double small_need, large_need;  /* the share of the tolerance that nine in ten pass with */
} ts_growth;

ts_growth ts_growth_find(const ts_calibration *calibration, const ts_advice *advice,
                         const ts_promise *promise);

#endif
