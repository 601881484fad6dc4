#include "analysis/tolerance/choose.h"

#include "analysis/stats/order.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const int steps[] = {10, 13, 16, 20, 25, 30, 40, 50, 64, 80};

enum {
    LEAST_EXPONENT = -17, /* of a step: 10e-17 */
    COST_CASES = 100      /* plenty for a mean */
};

int ts_rtol_count(void) {
    return 1 + TS_COUNT(steps) * (-1 - LEAST_EXPONENT) - 2;
}

/* By way of text, so that it is the very double that a user's test will read. */
double ts_rtol_at(int row) {
    if (row == 0) {
        return 0;
    }
    char text[32];
    snprintf(text, sizeof text, "%de%d", steps[(row - 1) % TS_COUNT(steps)],
             LEAST_EXPONENT + (row - 1) / TS_COUNT(steps));
    return strtod(text, NULL);
}

double ts_choosers_atol(ts_choosers choosers, const ts_rule *rule) {
    double needs[TS_KEPT_CASES];
    int count = 0;
    for (int i = 0; i < choosers.count; i++) {
        needs[count] = ts_need(rule, TS_RULE_PARAM_ATOL, choosers.cases[i].errors);
        count += isfinite(needs[count]) != 0;
    }
    return count > 0 ? ts_quantile(needs, count, 1 - choosers.rate) : 0;
}

/* A result keeps only the mean and the largest |expected|. Its elements are taken to spread about
 * that mean as a half-normal's do: these are the middles of its quarters, over its mean. */
double ts_tolerance_cost(const ts_rule *rule, double mean_ref, double max_ref) {
    static const double spread[TS_COST_TERMS] = {0.2, 0.61, 1.11, 1.92};
    double cost = 0;
    for (int i = 0; i < TS_COUNT(spread); i++) {
        double magnitude = fmin(spread[i] * mean_ref, max_ref);
        cost += log(fmax(ts_rules[rule->kind].allowance(rule, magnitude), DBL_MIN));
    }
    return cost;
}

static double group_cost(const ts_rule *rule, ts_choosers choosers) {
    double cost = 0;
    int outputs = 0;
    for (int i = 0; i < choosers.count && i < COST_CASES; i++) {
        ts_case_errors errors = choosers.cases[i].errors;
        for (int k = 0; k < errors.count; k++) {
            const ts_metrics *metrics = &errors.outputs[k].metrics;
            /* An output of zeros would draw the choice to an atol of 0 at any price. */
            if (!errors.outputs[k].lost && isnormal(metrics->mean_ref)) {
                cost += ts_tolerance_cost(rule, metrics->mean_ref, metrics->max_ref);
                outputs++;
            }
        }
    }
    return outputs > 0 ? cost / outputs : log(fmax(rule->atol, DBL_MIN));
}

double ts_choose_rtol(ts_rule_kind kind, const ts_choosers *groups, int group_count) {
    double best = 0;
    double least_cost = INFINITY;
    for (int row = 0; row < ts_rtol_count(); row++) {
        ts_rule rule = {.kind = kind, .rtol = ts_rtol_at(row)};
        double atol = 0;
        for (int g = 0; g < group_count; g++) {
            atol = fmax(atol, ts_choosers_atol(groups[g], &rule));
        }
        rule.atol = atol;
        double cost = 0;
        for (int g = 0; g < group_count; g++) {
            cost += group_cost(&rule, groups[g]);
        }
        if (cost < least_cost) {
            least_cost = cost;
            best = rule.rtol;
        }
        if (atol == 0) {
            break; /* a larger rtol can only be looser */
        }
    }
    return best;
}
