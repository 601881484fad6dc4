/* The pass/fail rules of real test suites: their names, parameters and text. measure.h applies
 * them. A rule's text is its name and any stated parameters: "allclose,atol=1e-3,rtol=1e-2". */
#ifndef TS_ANALYSIS_MEASURE_RULE_H
#define TS_ANALYSIS_MEASURE_RULE_H

#include "analysis/measure/totals.h"
#include "core/memory.h"

/* A row of the table in rule_table.c. A rule needs a name here only if some code asks for it. */
typedef enum ts_rule_kind {
    TS_RULE_ALLCLOSE,
    TS_RULE_TORCH,
    TS_RULE_EITHER,
    TS_RULE_DECOMP,
    TS_RULE_RATIO,
    TS_RULE_RMSE,
    TS_RULE_NMSE,
    TS_RULE_BENCHDNN
} ts_rule_kind;

/* A parameter is NAN until it is stated, or settled by ts_rule_settle. */
typedef struct ts_rule {
    ts_rule_kind kind;
    double atol;
    double rtol;
    double factor;
    double limit;
    double allow; /* elements that may miss: a count or, below 1, a share */
} ts_rule;

typedef enum ts_rule_param {
    TS_RULE_PARAM_ATOL,
    TS_RULE_PARAM_RTOL,
    TS_RULE_PARAM_FACTOR,
    TS_RULE_PARAM_LIMIT,
    TS_RULE_PARAM_SCALE /* a multiplier of all four: a case passes when it needs at most 1 */
} ts_rule_param;

/* None of these four is for TS_RULE_PARAM_SCALE. */
extern const char *const ts_rule_param_names[];
double *ts_rule_param_of(ts_rule *rule, ts_rule_param rule_param);
double ts_rule_param_value(const ts_rule *rule, ts_rule_param rule_param);
bool ts_rule_has_rule_param(ts_rule_kind kind, ts_rule_param rule_param);

const char *ts_rule_name(ts_rule_kind kind);

/* Whether it weighs a kernel's error against another kernel's. */
bool ts_rule_needs_baseline(ts_rule_kind kind);

/* Whether it has an atol and an rtol for every element. */
bool ts_rule_reads_hull(ts_rule_kind kind);

/* False for benchdnn and for `allow`, which count elements, as a stored result cannot. */
bool ts_rule_has_need(const ts_rule *rule);

bool ts_rule_start(const char *name, ts_rule *rule, ts_error *error);
bool ts_rule_set(ts_rule *rule, const char *key, const char *value, ts_error *error);

/* Takes the text above, with commas, colons or spaces, and the config's {rule: NAME, ...} too. */
bool ts_rule_parse(const char *text, ts_rule *rule, ts_error *error);
const char *ts_rule_show(const ts_rule *rule, ts_arena *arena);

/* The rule with its usual values for an output of this dtype and size in every unstated place. */
ts_rule ts_rule_settle(const ts_rule *rule, ts_dtype dtype, int64_t elements);

/* The limit whose misses are all that the rule needs to know of single elements. Returns false for
 * a rule that needs more. */
bool ts_rule_element_limit(const ts_rule *rule, const ts_tensor *output, ts_element_limit *limit);

#endif
