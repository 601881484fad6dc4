/* The need of one output under each form of rule. */
#include "analysis/measure/rule_table.h"

#include <math.h>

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
double ts_allclose_need(const ts_rule *rule, ts_rule_param rule_param,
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
double ts_either_need(const ts_rule *rule, ts_rule_param rule_param,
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

/* own <= factor * base + atol. Where the rule has no factor, a scale multiplies its atol alone. */
double ts_baseline_need(const ts_rule *rule, ts_rule_param rule_param,
                        const ts_output_errors *output) {
    ts_statistic error = ts_rules[rule->kind].statistic(&output->metrics);
    double own = error.own;
    double base = error.baseline;
    if (!ts_rule_has_rule_param(rule->kind, TS_RULE_PARAM_FACTOR)) {
        return ratio_of(own - base, rule_param == TS_RULE_PARAM_ATOL ? 1 : rule->atol);
    }
    if (rule_param == TS_RULE_PARAM_ATOL) {
        return ratio_of(own - rule->factor * base, 1);
    }
    return rule_param == TS_RULE_PARAM_FACTOR ? ratio_of(own - rule->atol, base)
                                              : ratio_of(own, rule->factor * base + rule->atol);
}

double ts_limit_need(const ts_rule *rule, ts_rule_param rule_param,
                     const ts_output_errors *output) {
    double own = ts_rules[rule->kind].statistic(&output->metrics).own;
    return ratio_of(own, rule_param == TS_RULE_PARAM_LIMIT ? 1 : rule->limit);
}
