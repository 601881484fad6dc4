/* What a case needs of a rule: the least value of one parameter at which it passes. A stored
 * result answers that for every setting of the others, with no tensor. */
#ifndef TS_ANALYSIS_TOLERANCE_NEED_H
#define TS_ANALYSIS_TOLERANCE_NEED_H

#include "analysis/measure/rule_table.h"
#include "analysis/store/run_file.h"

/* One kernel on one case: the outputs that a test would compare. */
typedef struct ts_case_errors {
    int count;
    ts_output_errors *outputs;
} ts_case_errors;

enum {
    TS_NEED_PARTS = TS_PART_ERRORS | TS_PART_HULLS | TS_PART_BASELINES | TS_PART_MAGNITUDES
};

/* Fills `room`, which holds TS_MAX_OUTPUTS. The hulls stay the answer's. With a count of 0 the case
 * is outside the population. */
ts_case_errors ts_case_errors_of(ts_answer answer, ts_output_errors *room);

ts_case_errors ts_case_errors_copy(ts_case_errors errors, ts_arena *arena);

/* Unstated parameters have their usual values. Infinite when no value passes. */
double ts_need(const ts_rule *rule, ts_rule_param rule_param, ts_case_errors errors);

static inline bool ts_rule_fails(const ts_rule *rule, ts_case_errors errors) {
    return ts_need(rule, TS_RULE_PARAM_SCALE, errors) > 1;
}

/* Multiplies each stated parameter. */
ts_rule ts_rule_scaled(ts_rule rule, double scale);

#endif
