/* Wilcoxon's rank tests, which assume nothing about the shape of a distribution. Each gives a z
 * score, with ties allowed for, and 0 when there is nothing to tell. */
#ifndef TS_ANALYSIS_STATS_RANKS_H
#define TS_ANALYSIS_STATS_RANKS_H

#include "core/base.h"

typedef struct ts_ranked {
    float value;  /* not NaN */
    bool marked;  /* of the second sample; or, of a difference, that it is positive */
    uint32_t row; /* the caller's */
} ts_ranked;

/* Rising by value. The tests take sorted items, so that one sort serves every subset. */
void ts_ranked_sort(ts_ranked *items, int64_t count);

/* Positive when the marked items tend to be the larger. */
double ts_rank_sum_z(const ts_ranked *sorted, int64_t count);

/* Of the sizes of paired differences, none zero: positive when they tend to be positive. */
double ts_signed_rank_z(const ts_ranked *sorted, int64_t count);

/* The probability of a standard normal at least this far from zero. */
double ts_two_sided_p(double z);

/* The same for Student's t. Ranks alone cannot show much in a handful of cases, however large the
 * difference. */
double ts_student_p(double t, int freedom);

/* The t that is exceeded, either way, one time in twenty. Good to 0.01 from 9 degrees of freedom.
 */
double ts_student_95(double freedom);

#endif
