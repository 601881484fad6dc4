/* The verdict's rules for the elements that are plainly within rounding, made fast: those that are
 * finite, meet no edge rule, and have a usual excess. Private to verdict.c, which has the rules in
 * full. The test analysis.verdict holds the two to the same answers. */
#ifndef TS_ANALYSIS_MEASURE_VERDICT_FAST_H
#define TS_ANALYSIS_MEASURE_VERDICT_FAST_H

#include "analysis/measure/excess.h"
#include "kernels/ops/error_bound.h"

typedef struct ts_weights {
    int count;
    double score, bound_share; /* the largest, among the plain elements */
    double scores[TS_GATHER];  /* NaN for the others */
    double leans[TS_GATHER];   /* if they were asked for; see ts_lean_of */
    bool are_all_plain;
} ts_weights;

/* The output is dense, and of a float dtype. */
void ts_weigh(const ts_tensor *output, const double *reference, const ts_error_bounds *bounds,
              bool wants_leans, ts_weights *weights);

/* The first element from `first` on that is not plain, or else the count. */
int ts_next_to_judge(const ts_weights *weights, int first);

#endif
