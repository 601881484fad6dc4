/* Exact statements about a count of failures among independent cases. */
#ifndef TS_ANALYSIS_STATS_BINOMIAL_H
#define TS_ANALYSIS_STATS_BINOMIAL_H

#include "core/base.h"

/* P(X <= k) and P(X >= k), for X failures in n cases that each fail with probability p. */
double ts_binomial_at_most(int64_t k, int64_t n, double p);
double ts_binomial_at_least(int64_t k, int64_t n, double p);

/* Clopper and Pearson's one-sided bounds on p, after k failures in n cases. */
double ts_rate_upper_bound(int64_t k, int64_t n, double confidence);
double ts_rate_lower_bound(int64_t k, int64_t n, double confidence);

/* Wilks' tolerance limit. Of n draws, take the one that `spare` others come after in sorted order.
 * A fresh draw exceeds it with probability over `rate` only if at most `spare` of the n fell in the
 * top `rate` of the distribution, which has probability ts_binomial_at_most(spare, n, rate), or
 * less when there are ties. This is the largest `spare` that keeps that within 1 - confidence, or
 * -1 when even the largest draw will not do. */
int64_t ts_wilks_spare(int64_t n, double rate, double confidence);

/* The fewest draws whose largest will do: 299 for 1e-2 at 95%. */
int64_t ts_wilks_cases(double rate, double confidence);

#endif
