#include "cases/config/kernel_set.h"

ts_kernel_set ts_kernel_set_start(const ts_op *op) {
    return (ts_kernel_set){.op = op, .against = "reference", .timeout = TS_USUAL_TIMEOUT};
}

ts_against ts_kernel_set_against(const ts_kernel_set *kernel_set) {
    if (strcmp(kernel_set->against, "reference") == 0) {
        return TS_AGAINST_REFERENCE;
    }
    return strcmp(kernel_set->against, "rounded") == 0 ? TS_AGAINST_ROUNDED : TS_AGAINST_KERNEL;
}

bool ts_kernel_set_add_rule(ts_kernel_set *kernel_set, const ts_rule *rule, ts_error *error) {
    if (kernel_set->rule_count == TS_MAX_RULES) {
        return ts_fail(error, TS_BAD_INPUT, "too many rules; the most is %d", TS_MAX_RULES);
    }
    if (ts_rule_needs_baseline(rule->kind) &&
        ts_kernel_set_against(kernel_set) != TS_AGAINST_KERNEL) {
        return ts_fail(error, TS_BAD_INPUT,
                       "rule %s weighs one kernel's error against another's; name that kernel in "
                       "`against`, for example fused",
                       ts_rule_name(rule->kind));
    }
    kernel_set->rules[kernel_set->rule_count++] = *rule;
    return true;
}
