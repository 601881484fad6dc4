#include "runner/card/self_check.h"

#include "core/scalar.h"
#include "runner/assess.h"

/* The two are written to give the same bits. But the sums under a score, and under a quantisation
 * error, are added in another order, and then kept in f32. */
static const double slack = 1e-6;

/* Hulls may differ in vertices that lie on an edge, so they are compared by what they answer. */
static const double tried_rtols[] = {0,      0x1p-24, 0x1p-20, 0x1p-16, 0x1p-12,
                                     0x1p-9, 0x1p-6,  0x1p-3,  1};

static bool are_close(double a, double b, double size) {
    return fabs(a - b) <= slack * size || (isnan(a) && isnan(b));
}

const char *ts_card_case_difference(const ts_card_case *c, uint64_t input_hash,
                                    const ts_trial *on_host) {
    if (input_hash != ts_instance_hash(&on_host->instance)) {
        return "the inputs";
    }
    double error = ts_quantisation_error(&on_host->instance.problem, &on_host->reference, c->arena);
    return are_close(c->quantisation_error, error, error) ? NULL : "the quantisation error";
}

static const char *metric_difference(const ts_metrics *card, const ts_metrics *host) {
    for (int i = 0; i < TS_COUNT(ts_metric_table); i++) {
        const ts_metric *metric = &ts_metric_table[i];
        double a = ts_load(metric->dtype, (const char *)card + metric->offset, 0);
        double b = ts_load(metric->dtype, (const char *)host + metric->offset, 0);
        if (!ts_same_number(a, b)) {
            return metric->name;
        }
    }
    return NULL;
}

static bool hulls_agree(const ts_result *card, const ts_result *host) {
    bool agree = true;
    for (int i = 0; i < TS_COUNT(tried_rtols); i++) {
        agree &= are_close(ts_hull_atol(card->hull.points, card->hull.size, tried_rtols[i]),
                           ts_hull_atol(host->hull.points, host->hull.size, tried_rtols[i]),
                           host->metrics.max_abs_err);
    }
    return agree;
}

static const char *result_difference(const ts_card_call *call, const ts_result *card,
                                     const ts_result *host) {
    if (!host || card->output_hash != host->output_hash) {
        return "an output's hash";
    }
    for (int i = 0; i < call->kernel_set->rule_count; i++) {
        if (card->rules[i].pass != host->rules[i].pass ||
            card->rules[i].mismatches != host->rules[i].mismatches) {
            return "a rule";
        }
    }
    const char *metric = metric_difference(&card->metrics, &host->metrics);
    if (metric || !hulls_agree(card, host)) {
        return metric ? metric : "the hull";
    }
    /* A floor may lie under sigma, so only a score that is too low is wrong. */
    return call->is_settled && card->score < host->score * (1 - slack) ? "the score" : NULL;
}

const char *ts_card_call_difference(const ts_card_call *call, const ts_outcome *on_host) {
    if (call->is_blind) {
        return "the guards";
    }
    for (int i = 0; call->is_measured && i < call->outcome.result_count; i++) {
        const ts_result *card = &call->outcome.results[i];
        const char *difference =
            result_difference(call, card, ts_outcome_result(on_host, card->output));
        if (difference) {
            return difference;
        }
    }
    return call->is_settled && call->outcome.verdict != on_host->verdict ? "the verdict" : NULL;
}
