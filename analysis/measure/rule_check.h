/* Applies one rule to an output, a tile at a time. Private to measuring. A NaN or an infinity on
 * one side only fails every rule, whatever the rule allows. */
#ifndef TS_ANALYSIS_MEASURE_RULE_CHECK_H
#define TS_ANALYSIS_MEASURE_RULE_CHECK_H

#include "analysis/measure/error_sums.h"
#include "analysis/measure/result.h"

typedef struct ts_rule_check {
    ts_rule rule; /* settled */
    ts_dtype dtype;
    int64_t mismatches;
    /* For benchdnn, which rounds the expected values first and so cannot use the tally. */
    int64_t unmatched;
    double max_failing_diff, sum_sq_diff, sum_sq_expected;
} ts_rule_check;

ts_rule_check ts_rule_check_start(const ts_rule *rule, ts_dtype dtype, int64_t elements);

/* The tile has been through ts_tally_add. */
void ts_rule_check_add(ts_rule_check *check, const ts_error_tile *tile);

void ts_rule_check_merge(ts_rule_check *check, const ts_rule_check *later);

/* `tally` is of the same tiles, and `metrics` is complete. */
ts_rule_outcome ts_rule_check_finish(const ts_rule_check *check, const ts_tally *tally,
                                     const ts_metrics *metrics);

/* For the table's rows. */
void ts_add_allclose(ts_rule_check *check, const ts_error_tile *tile);
void ts_add_either(ts_rule_check *check, const ts_error_tile *tile);
void ts_add_benchdnn(ts_rule_check *check, const ts_error_tile *tile);
ts_rule_outcome ts_finish_benchdnn(const ts_rule_check *check);

#endif
