#include "analysis/tolerance/text.h"

#include "analysis/stats/binomial.h"
#include "analysis/tolerance/growth.h"
#include "analysis/tolerance/plan.h"
#include "analysis/tolerance/scope.h"

#include <math.h>
#include <string.h>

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
    const char *hint = "";
    if (calibration->rule_param == TS_RULE_PARAM_FACTOR) {
        hint = ", or an error where the other kernel has none (then state a factor, as in --rule "
               "ratio,factor=2, to get an atol)";
    } else if (calibration->rule_param == TS_RULE_PARAM_RTOL ||
               calibration->rule_param == TS_RULE_PARAM_SCALE) {
        hint = ", or an error where the rule allows none";
    }
    return ts_arena_format(arena,
                           "No %s keeps a rate of %s: %s of %s cases fail them all, through "
                           "a missing output or a misplaced NaN or infinity%s.",
                           calibration->rule_param == TS_RULE_PARAM_SCALE ? "multiple of it"
                                                                          : "tolerance",
                           ts_show_rough(promise->rate).text, ts_show_count(promise->hopeless).text,
                           ts_show_count(group->cases).text, hint);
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

typedef struct explaining {
    const ts_calibration *calibration;
    const ts_advice *advice;
    const ts_promise *promise;
    ts_arena *arena;
    ts_buffer sentences;
    ts_buffer text; /* of the sentence in hand */
} explaining;

#define SAY(with, ...) ts_buffer_print(&(with)->text, __VA_ARGS__)

static void end_sentence(explaining *with) {
    if (with->text.size > 0) {
        *TS_PUSH(&with->sentences, const char *) = ts_buffer_finish(&with->text, with->arena);
    }
}

static void say_if_any(explaining *with, const char *sentence) {
    SAY(with, "%s", sentence ? sentence : "");
    end_sentence(with);
}

static void say_evidence(explaining *with) {
    const ts_calibration *calibration = with->calibration;
    const ts_promise *promise = with->promise;
    SAY(with, "%s %s cases set %s", ts_promise_sentence(calibration, promise->rate, with->arena),
        ts_show_count(promise->group->cases - promise->choosers).text,
        calibration->rule_param == TS_RULE_PARAM_SCALE || promise->group->is_integer
            ? "it"
            : ts_rule_param_names[calibration->rule_param]);
    if (promise->choosers > 0) {
        SAY(with, ", and %s chose rtol", ts_show_counted(promise->choosers, "other").text);
    }
    SAY(with, ".");
    double wanted = ts_wanted_rate(&calibration->request);
    if (promise->rate > wanted) {
        SAY(with, " That is the smallest rate that they support: %s needs %s.",
            ts_show_rough(wanted).text, ts_show_count(ts_cases_needed(calibration, wanted)).text);
    }
    end_sentence(with);
}

static void say_old(explaining *with) {
    const ts_promise *promise = with->promise;
    const ts_tolerance_request *request = &with->calibration->request;
    ts_flakes flakes = ts_old_flakes(with->calibration, promise);
    const ts_suite_info *suite =
        &with->calibration->groups.run->manifest->suites[promise->group->suite];
    if (request->audit) {
        SAY(with, "It");
    } else {
        bool listed = ts_listed_rule(suite, &promise->old) >= 0;
        ts_rule settled = ts_old_rule_settled(promise);
        SAY(with, "The %s %s rule (%s)", listed ? "suite's" : "usual", ts_rule_name(settled.kind),
            ts_rule_parameters(&settled, with->arena));
    }
    SAY(with, " fails %s of %s%s: a flake rate of %s (%s to %s, with %.6g%% confidence).",
        ts_show_count(promise->old_failures).text,
        ts_show_counted(promise->group->cases, "case").text,
        ts_is_against_reference(suite) ? " against fp64" : "", ts_show_share(flakes.rate).text,
        ts_show_share(flakes.low).text, ts_show_share(flakes.high).text, 100 * request->confidence);
    if (request->test_cases > 1 && promise->old_failures > 0) {
        SAY(with, " A test of %s fails %s of the time.",
            ts_show_counted(request->test_cases, "case").text,
            ts_show_share(ts_test_rate(flakes.rate, request->test_cases)).text);
    }
    end_sentence(with);
}

static void say_scale(explaining *with, const ts_advice *advice, const char *opening) {
    const char *parameters = ts_rule_parameters(&advice->rule, with->arena);
    if (advice->scale == 0) {
        SAY(with, "%s could be zero: %s.", opening, parameters);
    } else {
        bool is_tighter = advice->scale < 1;
        SAY(with, "%s %s be %s times %s: %s.", opening, is_tighter ? "could" : "must",
            ts_show_rough(is_tighter ? 1 / advice->scale : advice->scale).text,
            is_tighter ? "tighter" : "looser", parameters);
    }
}

/* The usual test's errors are only bounded, so a rule in use is never accused of flaking there. */
static void say_margin(explaining *with, const ts_advice *advice) {
    const ts_advice *usual = advice->usual;
    if (with->promise->group->is_integer) {
        SAY(with, "These integers need %s.", ts_rule_parameters(&advice->rule, with->arena));
    } else {
        say_scale(with, advice, usual ? "Against fp64, it" : "For a promise, it");
    }
    SAY(with, " ");
    say_evidence(with);
    if (usual && usual->standing == TS_PROMISED && usual->scale <= 1) {
        say_scale(with, usual, "Against an f32 reference, it");
        SAY(with, " %s", ts_assumption_sentence(usual, with->arena));
    } else if (usual) {
        SAY(with,
            "Against an f32 reference cast to the output's dtype, it is not shown to keep the "
            "rate. `tolsweep recommend` gives a tolerance that does.");
    }
    end_sentence(with);
}

static void say_corruptions(explaining *with, const ts_power *power) {
    if (!power->least_error_output) {
        return;
    }
    ts_shown median = ts_show_share(power->median_error);
    ts_shown least = ts_show_share(power->least_error);
    SAY(with, "%s catches a relative error of ",
        with->calibration->request.audit ? "As it stands, it" : "It");
    if (strcmp(median.text, least.text) != 0) {
        SAY(with, "%s in half the cases, and of ", median.text);
    }
    SAY(with, "%s in nine cases of ten (in %s, the hardest output).", least.text,
        power->least_error_output);
    const char *passing[TS_CORRUPTION_COUNT] = {0};
    const char *failing[TS_CORRUPTION_COUNT] = {0};
    for (int c = 0; c < TS_CORRUPTION_COUNT; c++) {
        const ts_catch *counts = &power->corruptions[c];
        double passed = (double)(counts->cases - counts->caught) / (double)counts->cases;
        if (passed > 0) {
            passing[c] =
                ts_arena_format(with->arena, "%s in %s, in %s of cases", ts_corruptions[c].meaning,
                                counts->output, ts_show_share(passed).text);
        } else {
            failing[c] = ts_corruptions[c].meaning;
        }
    }
    const char *list = ts_join(with->arena, "; ", passing, TS_CORRUPTION_COUNT);
    if (*list) {
        SAY(with, " It would pass %s.", list);
    }
    list = ts_join(with->arena, ", ", failing, TS_CORRUPTION_COUNT);
    if (*list) {
        SAY(with, " It rejects every time: %s.", list);
    }
    end_sentence(with);
}

/* "planted:" is said once. */
static const char *short_name(const ts_catch *defect) {
    const char *colon = strchr(defect->name, ':');
    return colon ? colon + 1 : defect->name;
}

static void say_defects(explaining *with, const ts_power *power) {
    const char **shown = TS_ZEROS(with->arena, const char *, power->defect_count);
    const char **hidden = TS_ZEROS(with->arena, const char *, power->defect_count);
    for (int d = 0; d < power->defect_count; d++) {
        const ts_catch *counts = &power->defects[d];
        ts_shown share = ts_show_share((double)counts->caught / (double)counts->cases);
        if (counts->changed == 0) {
            hidden[d] = short_name(counts);
        } else if (10 * counts->bugs_caught >= 9 * counts->bugs) {
            shown[d] = ts_arena_format(with->arena, "%s %s", short_name(counts), share.text);
        } else {
            shown[d] = ts_arena_format(
                with->arena, "%s %s (a `bug` in %s)", short_name(counts), share.text,
                ts_show_share((double)counts->bugs / (double)counts->cases).text);
        }
    }
    const char *list = ts_join(with->arena, ", ", shown, power->defect_count);
    if (power->defect_count > 0) {
        SAY(with, "Planted defects caught, on %s of the same cases: %s.",
            ts_show_count(power->defects[0].cases).text, *list ? list : "none");
    }
    list = ts_join(with->arena, ", ", hidden, power->defect_count);
    if (*list) {
        SAY(with, " These change nothing on such inputs: %s.", list);
    }
    end_sentence(with);
}

static void say_inseparable(explaining *with, const ts_power *power) {
    const char **names = TS_ZEROS(with->arena, const char *, power->defect_count + 1);
    const ts_catch *zeros = &power->corruptions[TS_ALL_ZEROS];
    if (zeros->inseparable) {
        names[0] = ts_arena_format(with->arena, "all zeros in %s", zeros->output);
    }
    for (int d = 0; d < power->defect_count; d++) {
        names[d + 1] = power->defects[d].inseparable ? power->defects[d].name : NULL;
    }
    const char *list = ts_join(with->arena, ", ", names, power->defect_count + 1);
    if (*list) {
        SAY(with,
            "No constant separates right from wrong for %s: every setting that keeps the rate "
            "misses most such errors. Narrow the inputs, or test with the verdict (`tolsweep "
            "judge`).",
            list);
        end_sentence(with);
    }
}

static void say_growth(explaining *with) {
    ts_growth growth = ts_growth_find(with->calibration, with->advice, with->promise);
    if (growth.size && !with->calibration->request.split.by_size) {
        SAY(with,
            "The need grows with %s: nine cases in ten use at most %s of this tolerance up to "
            "%lld, but %s from %lld on. `--by %s` gives tolerances by size.",
            growth.size, ts_show_share(growth.small_need).text, (long long)growth.small_size,
            ts_show_share(growth.large_need).text, (long long)growth.large_size,
            ts_shell_word(with->arena, growth.size));
        end_sentence(with);
    }
}

ts_words ts_advice_sentences(const ts_calibration *calibration, const ts_advice *advice,
                             const ts_promise *promise, const ts_defect_runs *runs,
                             ts_arena *arena) {
    bool audit = calibration->request.audit;
    explaining with = {calibration, audit ? advice : ts_offered(advice), promise, arena};
    bool promised = advice->standing == TS_PROMISED;
    if (audit) {
        say_old(&with);
    }
    if (promised) {
        audit ? say_margin(&with, advice) : say_evidence(&with);
    } else if (ts_rule_has_need(&advice->rule)) {
        SAY(&with, "%s", ts_refusal_sentence(calibration, advice, promise, arena));
        end_sentence(&with);
    }
    say_if_any(&with, ts_declined_sentence(&calibration->groups, promise->group, arena));
    if (promised && !audit && promise == advice->promises[0]) {
        say_if_any(&with, ts_assumption_sentence(with.advice, arena));
    }
    if (!audit && promise->has_old) {
        say_old(&with);
    }
    if (audit || promised || promise->standing == TS_PASSES_ZEROS) {
        ts_power power = ts_power_find(calibration, with.advice, promise, runs, arena);
        if (audit || promised) {
            say_corruptions(&with, &power);
            say_defects(&with, &power);
        }
        say_inseparable(&with, &power);
    }
    if (promised) {
        say_growth(&with);
    }
    ts_words words = {(int)TS_LENGTH(&with.sentences, const char *)};
    words.items = ts_buffer_finish(&with.sentences, arena);
    return words;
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
