/* Order statistics of arrays that hold no NaN, and numbers rounded for printing. */
#ifndef TS_ANALYSIS_STATS_ORDER_H
#define TS_ANALYSIS_STATS_ORDER_H

#include "core/base.h"

/* What values[rank] would be if they were sorted, rising. It reorders them. */
double ts_select(double *values, int64_t count, int64_t rank);

/* The least value that `share` of them do not exceed, or NAN of none. It reorders them. */
double ts_quantile(double *values, int64_t count, double share);

/* The least number of two significant decimal digits, as a double, that is not below the value. */
double ts_round_up(double value);

#endif
