#include "analysis/tolerance/need.h"

#include <math.h>
#include <string.h>

const char *const ts_rule_param_names[TS_RULE_PARAM_SCALE] = {"atol", "rtol", "factor", "limit"};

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

double *ts_rule_param_of(ts_rule *rule, ts_rule_param rule_param) {
    double *const rule_params[] = {&rule->atol, &rule->rtol, &rule->factor, &rule->limit};
    return rule_params[rule_param];
}

double ts_rule_param_value(const ts_rule *rule, ts_rule_param rule_param) {
    ts_rule copy = *rule;
    return *ts_rule_param_of(&copy, rule_param);
}

bool ts_rule_has_rule_param(ts_rule_kind kind, ts_rule_param rule_param) {
    enum {
        ATOL = 1 << TS_RULE_PARAM_ATOL,
        RTOL = 1 << TS_RULE_PARAM_RTOL,
        FACTOR = 1 << TS_RULE_PARAM_FACTOR,
        LIMIT = 1 << TS_RULE_PARAM_LIMIT
    };
    static const unsigned rule_params[TS_RULE_KIND_COUNT] = {[TS_RULE_ALLCLOSE] = ATOL | RTOL,
                                                             [TS_RULE_TORCH] = ATOL | RTOL,
                                                             [TS_RULE_EITHER] = ATOL | RTOL,
                                                             [TS_RULE_DECOMP] = ATOL,
                                                             [TS_RULE_RATIO] = ATOL | FACTOR,
                                                             [TS_RULE_RMSE] = ATOL | FACTOR,
                                                             [TS_RULE_NMSE] = LIMIT};
    return (rule_params[kind] >> rule_param) & 1;
}

bool ts_rule_reads_hull(ts_rule_kind kind) {
    return ts_rule_has_rule_param(kind, TS_RULE_PARAM_RTOL);
}

bool ts_rule_has_need(const ts_rule *rule) {
    return rule->kind != TS_RULE_BENCHDNN && !(rule->allow > 0);
}

ts_rule ts_rule_scaled(ts_rule rule, double scale) {
    rule.atol *= scale;
    rule.rtol *= scale;
    rule.factor *= scale;
    rule.limit *= scale;
    return rule;
}

/* Nothing is needed to cover nothing, even with no allowance. */
static double ratio_of(double excess, double allowance) {
    return excess <= 0 ? 0 : excess / allowance;
}

/* A NaN wins, so that none can slip through. */
static double larger(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

/* The hull's height at `ref`: no element with that reference or a smaller one has more error. */
static double height_at(const ts_output_errors *output, double ref) {
    const ts_point *hull = output->hull;
    double height = 0;
    for (int i = 0; i < output->hull_size; i++) {
        if (hull[i].ref > ref) {
            double along = i ? (ref - hull[i - 1].ref) / (hull[i].ref - hull[i - 1].ref) : 0;
            return height + along * (hull[i].err - height);
        }
        height = hull[i].err;
    }
    return height;
}

/* err <= atol + rtol * ref is a half-plane, so the vertices decide. */
static double allclose_need(const ts_rule *rule, ts_rule_param rule_param,
                            const ts_output_errors *output) {
    if (rule_param == TS_RULE_PARAM_ATOL) {
        return ts_hull_atol(output->hull, output->hull_size, rule->rtol);
    }
    double need = 0;
    for (int i = 0; i < output->hull_size; i++) {
        ts_point point = output->hull[i];
        need = larger(need, rule_param == TS_RULE_PARAM_RTOL
                                ? ratio_of(point.err - rule->atol, point.ref)
                                : ratio_of(point.err, rule->atol + rule->rtol * point.ref));
    }
    return need;
}

/* The greatest err / ref on the part of the hull that lies above atol. */
static double either_rtol(double atol, const ts_output_errors *output) {
    const ts_point *hull = output->hull;
    double need = 0;
    for (int i = 0; i < output->hull_size; i++) {
        if (hull[i].err > atol) {
            need = larger(need, hull[i].err / hull[i].ref);
        }
        if (i > 0 && hull[i].err > atol && hull[i - 1].err <= atol) {
            double along = (atol - hull[i - 1].err) / (hull[i].err - hull[i - 1].err);
            double crossing = hull[i - 1].ref + along * (hull[i].ref - hull[i - 1].ref);
            need = larger(need, ratio_of(atol, crossing));
        }
    }
    return need;
}

/* err <= max(atol, rtol * ref) has a corner, where an edge can cross it between two vertices. */
static double either_need(const ts_rule *rule, ts_rule_param rule_param,
                          const ts_output_errors *output) {
    if (rule_param == TS_RULE_PARAM_ATOL) {
        return ts_hull_either_atol(output->hull, output->hull_size, rule->rtol);
    }
    if (rule_param == TS_RULE_PARAM_RTOL) {
        return either_rtol(rule->atol, output);
    }
    double corner = rule->rtol > 0 ? rule->atol / rule->rtol : INFINITY;
    double need = ratio_of(height_at(output, corner), rule->atol);
    for (int i = 0; i < output->hull_size; i++) {
        ts_point point = output->hull[i];
        need = larger(need, ratio_of(point.err, fmax(rule->atol, rule->rtol * point.ref)));
    }
    return need;
}

/* own <= factor * base + atol. decomp has no factor, so a scale multiplies its atol alone. */
static double baseline_need(const ts_rule *rule, ts_rule_param rule_param,
                            const ts_output_errors *output) {
    const ts_metrics *metrics = &output->metrics;
    double own = rule->kind == TS_RULE_RMSE ? metrics->rms_err : metrics->max_abs_err;
    double base = rule->kind == TS_RULE_RMSE ? metrics->base_rms_err : metrics->base_max_err;
    if (rule->kind == TS_RULE_DECOMP) {
        return ratio_of(own - base, rule_param == TS_RULE_PARAM_ATOL ? 1 : rule->atol);
    }
    if (rule_param == TS_RULE_PARAM_ATOL) {
        return ratio_of(own - rule->factor * base, 1);
    }
    return rule_param == TS_RULE_PARAM_FACTOR ? ratio_of(own - rule->atol, base)
                                              : ratio_of(own, rule->factor * base + rule->atol);
}

static double output_need(const ts_rule *stated, ts_rule_param rule_param,
                          const ts_output_errors *output) {
    bool weighs = ts_rule_needs_baseline(stated->kind);
    if (output->lost || (weighs ? output->metrics.nonfinite : output->metrics.unmatched) > 0) {
        return INFINITY;
    }
    ts_rule rule = ts_rule_settle(stated, output->dtype, output->metrics.elements);
    if (rule.kind == TS_RULE_NMSE) {
        return ratio_of(output->metrics.nmse, rule_param == TS_RULE_PARAM_LIMIT ? 1 : rule.limit);
    }
    if (weighs) {
        return baseline_need(&rule, rule_param, output);
    }
    return rule.kind == TS_RULE_EITHER ? either_need(&rule, rule_param, output)
                                       : allclose_need(&rule, rule_param, output);
}

double ts_need(const ts_rule *rule, ts_rule_param rule_param, ts_case_errors errors) {
    double need = 0;
    for (int i = 0; i < errors.count; i++) {
        need = larger(need, output_need(rule, rule_param, &errors.outputs[i]));
    }
    return isnan(need) ? INFINITY : need;
}
