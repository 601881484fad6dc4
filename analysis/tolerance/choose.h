/* Chooses the rtol that makes a tolerance tightest. Any choice keeps the promise, so long as other
 * cases set the atol; this one only decides how much the tolerance catches. */
#ifndef TS_ANALYSIS_TOLERANCE_CHOOSE_H
#define TS_ANALYSIS_TOLERANCE_CHOOSE_H

#include "analysis/tolerance/groups.h"

/* The first cases of one group, and the share of them that may fail. */
typedef struct ts_choosers {
    const ts_kept_case *cases;
    int count;
    double rate;
} ts_choosers;

/* Zero, then ten round numbers a decade, rising from below an f64's rounding to 0.5. Among them is
 * one just above each format's half ulp and whole ulp. */
int ts_rtol_count(void);
double ts_rtol_at(int row);

/* The atol that all but `rate` of these cases pass at the rule's rtol, leaving out any that no
 * tolerance passes. */
double ts_choosers_atol(ts_choosers choosers, const ts_rule *rule);

enum {
    TS_COST_TERMS = 4
};

/* How loose a rule is on an output: the sum of the logs of its allowance at that many sizes. */
double ts_tolerance_cost(const ts_rule *rule, double mean_ref, double max_ref);

/* The rtol that minimises the mean of log(atol + rtol * |expected|), with an atol for each rtol
 * that serves every group. */
double ts_choose_rtol(ts_rule_kind kind, const ts_choosers *groups, int group_count);

#endif
