#include "analysis/tolerance/need.h"

#include <math.h>
#include <string.h>

ts_case_errors ts_case_errors_of(ts_answer answer, ts_output_errors *room) {
    ts_case_errors errors = {.outputs = room};
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        if (ts_result_is_compared(result)) {
            room[errors.count++] =
                (ts_output_errors){.output = result->output,
                                   .dtype = result->dtype,
                                   .lost = !ts_verdict_is_measured(result->verdict),
                                   .hull_size = result->hull.size,
                                   .hull = result->hull.points,
                                   .metrics = result->metrics};
        }
    }
    return errors;
}

ts_case_errors ts_case_errors_copy(ts_case_errors errors, ts_arena *arena) {
    ts_case_errors copy = {errors.count, TS_TAKE(arena, ts_output_errors, errors.count)};
    for (int i = 0; i < errors.count; i++) {
        size_t size = (size_t)errors.outputs[i].hull_size * sizeof(ts_point);
        copy.outputs[i] = errors.outputs[i];
        copy.outputs[i].hull = memcpy(ts_arena_take(arena, size, 1), errors.outputs[i].hull, size);
    }
    return copy;
}

ts_rule ts_rule_scaled(ts_rule rule, double scale) {
    rule.atol *= scale;
    rule.rtol *= scale;
    rule.factor *= scale;
    rule.limit *= scale;
    return rule;
}

static double output_need(const ts_rule *stated, ts_rule_param rule_param,
                          const ts_output_errors *output) {
    bool weighs = ts_rule_needs_baseline(stated->kind);
    if (output->lost || (weighs ? output->metrics.nonfinite : output->metrics.unmatched) > 0) {
        return INFINITY;
    }
    ts_rule rule = ts_rule_settle(stated, output->dtype, output->metrics.elements);
    return ts_rules[rule.kind].need(&rule, rule_param, output);
}

double ts_need(const ts_rule *rule, ts_rule_param rule_param, ts_case_errors errors) {
    double need = 0;
    for (int i = 0; i < errors.count; i++) {
        double own = output_need(rule, rule_param, &errors.outputs[i]);
        need = isnan(own) ? INFINITY : fmax(need, own);
    }
    return need;
}
