#include "sweep/lineup.h"


ts_lineup ts_lineup_start(const ts_op *op) {
    return (ts_lineup){.op = op, .against = "reference", .timeout = TS_USUAL_TIMEOUT};
}

ts_against ts_lineup_against(const ts_lineup *lineup) {
    if (strcmp(lineup->against, "reference") == 0) {
        return TS_AGAINST_REFERENCE;
    }
    return strcmp(lineup->against, "rounded") == 0 ? TS_AGAINST_ROUNDED : TS_AGAINST_KERNEL;
}

bool ts_lineup_add_rule(ts_lineup *lineup, const ts_rule *rule, ts_error *error) {
    if (lineup->rule_count == TS_MAX_RULES) {
        return ts_fail(error, TS_BAD_INPUT, "too many rules; the most is %d", TS_MAX_RULES);
    }
    if (ts_rule_needs_baseline(rule->kind) && ts_lineup_against(lineup) != TS_AGAINST_KERNEL) {
        return ts_fail(error, TS_BAD_INPUT,
                       "rule %s weighs one kernel's error against another's; name that kernel in "
                       "`against`, for example fused",
                       ts_rule_name(rule->kind));
    }
    lineup->rules[lineup->rule_count++] = *rule;
    return true;
}
