/* The pass/fail rules of real test suites: their names, parameters and text. measure.h applies
 * them. A rule's text is its name and any stated parameters: "allclose,atol=1e-3,rtol=1e-2". */
#ifndef TS_ANALYSIS_MEASURE_RULE_H
#define TS_ANALYSIS_MEASURE_RULE_H

#include "core/dtype.h"
#include "core/memory.h"

typedef enum ts_rule_kind {
    TS_RULE_ALLCLOSE,
    TS_RULE_TORCH,
    TS_RULE_EITHER,
    TS_RULE_DECOMP,
    TS_RULE_RATIO,
    TS_RULE_RMSE,
    TS_RULE_NMSE,
    TS_RULE_BENCHDNN,
    TS_RULE_KIND_COUNT
} ts_rule_kind;

enum {
    TS_MAX_RULES = 16 /* in one suite */
};

/* A parameter is NAN until it is stated, or settled by ts_rule_settle. */
typedef struct ts_rule {
    ts_rule_kind kind;
    double atol;
    double rtol;
    double factor;
    double limit;
    double allow; /* elements that may miss: a count or, below 1, a share */
} ts_rule;

const char *ts_rule_name(ts_rule_kind kind);

/* True for decomp, ratio and rmse, which weigh a kernel's error against another kernel's. */
bool ts_rule_needs_baseline(ts_rule_kind kind);

bool ts_rule_start(const char *name, ts_rule *rule, ts_error *error);
bool ts_rule_set(ts_rule *rule, const char *key, const char *value, ts_error *error);

/* Takes the text above, with commas, colons or spaces, and the config's {rule: NAME, ...} too. */
bool ts_rule_parse(const char *text, ts_rule *rule, ts_error *error);
const char *ts_rule_show(const ts_rule *rule, ts_arena *arena);

/* The rule with its usual values for an output of this dtype and size in every unstated place. */
ts_rule ts_rule_settle(const ts_rule *rule, ts_dtype dtype, int64_t elements);

#endif
