#include "analysis/tolerance/text.h"

#include "analysis/stats/binomial.h"

#include <math.h>

const char *ts_facet_label(const char *const names[TS_FACET_COUNT], ts_arena *arena) {
    const char *label = ts_join(arena, ", ", names, TS_FACET_COUNT);
    return *label ? label : "every group";
}

const char *ts_rule_parameters(const ts_rule *rule, ts_arena *arena) {
    static const ts_rule_param order[] = {TS_RULE_PARAM_FACTOR, TS_RULE_PARAM_ATOL,
                                          TS_RULE_PARAM_RTOL, TS_RULE_PARAM_LIMIT};
    const char *parts[TS_COUNT(order) + 1] = {0};
    for (int i = 0; i < TS_COUNT(order); i++) {
        double value = ts_rule_param_value(rule, order[i]);
        if (ts_rule_has_rule_param(rule->kind, order[i]) && !isnan(value)) {
            parts[i] = ts_arena_format(arena, "%s=%s", ts_rule_param_names[order[i]],
                                       ts_show_real(value).text);
        }
    }
    if (rule->allow > 0 && (ts_rules[rule->kind].takes & TS_TAKES_ALLOW)) {
        parts[TS_COUNT(order)] = ts_arena_format(arena, "allow=%s", ts_show_real(rule->allow).text);
    }
    return ts_join(arena, ", ", parts, TS_COUNT(parts));
}

const char *ts_promise_sentence(const ts_calibration *calibration, double rate, ts_arena *arena) {
    const ts_tolerance_request *request = &calibration->request;
    ts_buffer text = {0};
    ts_buffer_print(&text,
                    "With %.6g%% confidence, a fresh case fails this with probability at most %s",
                    100 * request->confidence,
                    request->test_cases > 1 ? ts_show_rough(rate).text : ts_show_real(rate).text);
    if (request->test_cases > 1) {
        ts_buffer_print(&text, ", and a test of %s at most %s",
                        ts_show_counted(request->test_cases, "case").text,
                        ts_show_rough(ts_test_rate(rate, request->test_cases)).text);
    }
    ts_buffer_print(&text, ".");
    return ts_buffer_finish(&text, arena);
}

static const char *zeros_refusal(const ts_calibration *calibration, const ts_advice *advice,
                                 const ts_promise *promise, ts_arena *arena) {
    const ts_group *group = promise->group;
    ts_passed_zeros zeros = ts_output_passing_zeros(&advice->rule, group);
    bool is_shared = (group->outputs & (group->outputs - 1)) != 0;
    return ts_arena_format(
        arena,
        "A tolerance that keeps a rate of %s would pass all zeros in %s, in %s of cases.%s%s",
        ts_show_rough(promise->rate).text,
        calibration->groups.run->manifest->suites[group->suite].outputs.items[zeros.output],
        ts_show_share(zeros.share).text,
        is_shared ? " `--by output` gives each output its own." : "",
        advice->promise_count > 1 ? " Without `--across`, each group has its own." : "");
}

static const char *integer_refusal(const ts_promise *promise, ts_arena *arena) {
    const ts_group *group = promise->group;
    bool is_quantised = ts_integer_steps(group->kept[0].errors.outputs[0].dtype) > 0;
    return ts_arena_format(
        arena, "No comparison keeps a rate of %s: in %s of %s cases, %s is missing or %s.",
        ts_show_rough(promise->rate).text, ts_show_count(promise->hopeless).text,
        ts_show_count(group->cases).text, group->names[TS_FACET_OUTPUT],
        is_quantised ? "off by more than one step. If it holds packed bits, compare the unpacked "
                       "values"
                     : "differs. An index has no tolerance, and may differ at a tie: compare the "
                       "values that it selects");
}

static const char *hopeless_refusal(const ts_calibration *calibration, const ts_promise *promise,
                                    ts_arena *arena) {
    const char *hint = "";
    if (calibration->rule_param == TS_RULE_PARAM_FACTOR) {
        hint = ", or an error where the other kernel has none (then state a factor, as in --rule "
               "ratio,factor=2, to get an atol)";
    } else if (calibration->rule_param == TS_RULE_PARAM_RTOL ||
               calibration->rule_param == TS_RULE_PARAM_SCALE) {
        hint = ", or an error where the rule allows none";
    }
    return ts_arena_format(
        arena,
        "%s of %s cases fail however loose the tolerance is. Each has no output, "
        "or a misplaced NaN or infinity%s.",
        ts_show_count(promise->hopeless).text, ts_show_count(promise->group->cases).text, hint);
}

const char *ts_refusal_sentence(const ts_calibration *calibration, const ts_advice *advice,
                                const ts_promise *promise, ts_arena *arena) {
    const ts_group *group = promise->group;
    if (promise->standing == TS_TOO_FEW_CASES) {
        return ts_arena_format(
            arena,
            "Too few cases: a rate of %s a case needs %s, and there are %s, which support %s.",
            ts_show_rough(promise->rate).text, ts_show_count(promise->cases_needed).text,
            ts_show_count(group->cases).text, ts_show_real(promise->supported_rate).text);
    }
    if (promise->standing == TS_PROMISED) {
        return "Another group that shares this tolerance has none.";
    }
    if (promise->standing == TS_PASSES_ZEROS) {
        return zeros_refusal(calibration, advice, promise, arena);
    }
    if (group->is_integer) {
        return integer_refusal(promise, arena);
    }
    return hopeless_refusal(calibration, promise, arena);
}

ts_flakes ts_old_flakes(const ts_calibration *calibration, const ts_promise *promise) {
    int64_t failures = promise->old_failures;
    int64_t cases = promise->group->cases;
    double confidence = calibration->request.confidence;
    ts_flakes flakes = {(double)failures / (double)cases,
                        ts_rate_lower_bound(failures, cases, (1 + confidence) / 2),
                        ts_rate_upper_bound(failures, cases, (1 + confidence) / 2)};
    flakes.too_many = flakes.rate > ts_wanted_rate(&calibration->request);
    flakes.proven =
        ts_rate_upper_bound(failures, cases, confidence) <= ts_wanted_rate(&calibration->request);
    return flakes;
}

bool ts_old_is_vacuous(const ts_promise *promise) {
    return ts_rule_has_need(&promise->old) &&
           ts_output_passing_zeros(&promise->old, promise->group).output >= 0;
}

ts_alarms ts_calibration_alarms(const ts_calibration *calibration, ts_arena *arena) {
    const ts_groups *groups = &calibration->groups;
    const ts_verdict_count **counts = TS_TAKE(arena, const ts_verdict_count *, groups->count);
    const char **labels = TS_TAKE(arena, const char *, groups->count);
    for (int g = 0; g < groups->count; g++) {
        counts[g] = &groups->items[g]->verdicts;
        labels[g] = ts_facet_label(groups->items[g]->names, arena);
    }
    return ts_alarms_of(groups->run->manifest, counts, labels, groups->count, arena);
}
