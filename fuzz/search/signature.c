#include "fuzz/search/signature.h"

#include "analysis/measure/rule_table.h"
#include "core/hash.h"
#include "fuzz/search/severity.h"
#include "runner/assess.h"

#include <ctype.h>
#include <math.h>

static const double USUAL_SIGMAS = 6;

/* Attention has no share of W for small errors, so there the score stands in at this discount. */
static const double SHARE_PER_SIGMA = 1e-3;

static int first_broken_rule(const ts_kernel_set *kernel_set, const ts_result *result) {
    bool compared = ts_verdict_is_measured(result->verdict) && !(result->flags & TS_NO_COMPARISON);
    for (int rule = 0; compared && rule < kernel_set->rule_count; rule++) {
        if (!result->rules[rule].pass) {
            return rule;
        }
    }
    return TS_NO_RULE;
}

static uint64_t wording_of(const char *message) {
    uint64_t hash = 0;
    for (const char *at = message; at && *at && *at != '\n'; at++) {
        hash = isalpha((unsigned char)*at) ? ts_hash(at, 1, hash) : hash;
    }
    return hash;
}

static ts_reason reason_of(const ts_result *result) {
    if (result->verdict == TS_BUG) {
        return result->reason;
    }
    bool hopeless = result->metrics.unmatched > 0 || (result->flags & TS_SHARED_NAN);
    return hopeless ? TS_MISPLACED_NONFINITE : TS_NO_REASON;
}

static unsigned failing_outputs(const ts_kernel_set *kernel_set, const ts_outcome *outcome) {
    unsigned outputs = 0;
    for (int i = 0; i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        bool fails = ts_verdict_is_finding(result->verdict, false) ||
                     first_broken_rule(kernel_set, result) != TS_NO_RULE;
        outputs |= (unsigned)fails << result->output;
    }
    return outputs;
}

bool ts_signature_read(const ts_kernel_set *kernel_set, const ts_trial *trial, unsigned shunned,
                       ts_arena *arena, ts_signature *signature) {
    const ts_outcome *outcome = &trial->outcomes[0];
    *signature = (ts_signature){.verdict = outcome->status, .rule = TS_NO_RULE};
    signature->outputs = failing_outputs(kernel_set, outcome);
    if (outcome->status != TS_OK) {
        signature->wording = outcome->status == TS_ERROR ? wording_of(outcome->message) : 0;
        return outcome->status != TS_UNSUPPORTED;
    }
    int best = 0;
    for (int i = 0; i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        int rule = first_broken_rule(kernel_set, result);
        bool is_bug = result->verdict == TS_BUG;
        int interest = 4 * is_bug + 2 * !(shunned >> result->output & 1) + (rule != TS_NO_RULE);
        if (!(is_bug || rule != TS_NO_RULE) || interest < best) {
            continue;
        }
        double size = is_bug ? ts_error_size(trial, result, arena) : 0;
        if (interest > best || ts_is_clearly_larger(size, signature->size)) {
            best = interest;
            *signature = (ts_signature){is_bug ? TS_BUG : TS_OK, reason_of(result),  rule,
                                        result->output,          signature->outputs, .size = size};
        }
    }
    return best > 0;
}

bool ts_signature_recurs(const ts_kernel_set *kernel_set, const ts_trial *trial,
                         const ts_signature *signature, unsigned *outputs) {
    const ts_outcome *outcome = &trial->outcomes[0];
    const ts_result *result = ts_outcome_result(outcome, signature->output);
    *outputs = failing_outputs(kernel_set, outcome);
    if (outcome->status != TS_OK) {
        return outcome->status == signature->verdict &&
               (outcome->status != TS_ERROR || wording_of(outcome->message) == signature->wording);
    }
    if (!result || reason_of(result) != signature->reason ||
        (signature->rule != TS_NO_RULE &&
         first_broken_rule(kernel_set, result) != signature->rule)) {
        return false;
    }
    return signature->verdict == TS_OK ? outcome->verdict != TS_BUG
                                       : result->verdict == signature->verdict;
}

bool ts_signatures_are_akin(const ts_signature *a, const ts_signature *b) {
    if (a->verdict == TS_OK) {
        return b->verdict == TS_OK && a->rule == b->rule && a->reason == b->reason;
    }
    return a->verdict == b->verdict && a->wording == b->wording &&
           ts_signature_strays(a) == ts_signature_strays(b);
}

/* The largest error over its allowance lies at a vertex of the hull. */
static double elementwise_margin(const ts_rule *rule, const ts_hull *hull) {
    double margin = 0;
    for (int i = 0; i < hull->size; i++) {
        margin = fmax(margin, hull->points[i].err /
                                  ts_rules[rule->kind].allowance(rule, hull->points[i].ref));
    }
    return margin;
}

/* With a factor of 1, two kernels that agree use all of their allowance but atol, so only the rest
 * tells them apart. A lead for the kernel shows that they can differ, and counts half. */
static double contest_margin(const ts_rule *rule, double error, double baseline) {
    double allowed = (rule->factor - 1) * baseline + rule->atol;
    if (rule->factor != 1) {
        return error / (baseline + allowed);
    }
    double share = (error - baseline) / allowed;
    return share >= 0 ? share : fmin(-share, 1) / 2;
}

static double rule_margin(const ts_rule *stated, const ts_result *result) {
    const ts_metrics *metrics = &result->metrics;
    ts_rule rule = ts_rule_settle(stated, result->dtype, metrics->elements);
    const ts_rule_spec *spec = &ts_rules[rule.kind];
    if (spec->allowance) {
        return elementwise_margin(&rule, &result->hull);
    }
    ts_statistic error = spec->statistic(metrics);
    return spec->needs_baseline ? contest_margin(&rule, error.own, error.baseline)
                                : error.own / rule.limit;
}

/* A tiny correct case can use most of W, which is then no more than a few sigma. */
static double verdict_margin(const ts_judgement *judgement) {
    double share = fmax(judgement->bound_share, fmin(judgement->score, 2) * SHARE_PER_SIGMA);
    return share * fmin(1, judgement->score / USUAL_SIGMAS);
}

double ts_margin(const ts_kernel_set *kernel_set, const ts_trial *trial, unsigned open_rules) {
    const ts_outcome *outcome = &trial->outcomes[0];
    double margin = 0;
    for (int i = 0; outcome->status == TS_OK && i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        if (open_rules == 0) {
            margin = fmax(margin, verdict_margin(&outcome->judgements[result->output]));
        }
        for (int rule = 0; rule < kernel_set->rule_count; rule++) {
            if ((open_rules >> rule & 1) && !(result->flags & TS_NO_COMPARISON)) {
                margin = fmax(margin, rule_margin(&kernel_set->rules[rule], result));
            }
        }
    }
    return isfinite(margin) ? margin : 0;
}
