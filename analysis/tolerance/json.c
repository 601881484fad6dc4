#include "analysis/tolerance/json.h"

#include "analysis/summary/summary_json.h"
#include "analysis/tolerance/details.h"
#include "analysis/tolerance/growth.h"
#include "analysis/tolerance/scope.h"
#include "analysis/tolerance/snippet.h"
#include "analysis/tolerance/text.h"

#include <math.h>

static void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value);
}

/* atol and rtol are always there, and 0 in a rule that lacks them. */
static void put_rule(json_t *object, const ts_rule *rule) {
    put(object, "rule", json_string(ts_rule_name(rule->kind)));
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        if (ts_rule_has_rule_param(rule->kind, rule_param)) {
            put(object, ts_rule_param_names[rule_param],
                ts_json_real(ts_rule_param_value(rule, rule_param)));
        } else if (rule_param == TS_RULE_PARAM_ATOL || rule_param == TS_RULE_PARAM_RTOL) {
            put(object, ts_rule_param_names[rule_param], json_real(0));
        }
    }
}

static json_t *catch_json(const ts_catch *counts) {
    return json_pack("{so so sI sI sI sI sI sb}", "name", ts_json_text(counts->name), "output",
                     ts_json_text(counts->output), "cases", (json_int_t)counts->cases, "changed",
                     (json_int_t)counts->changed, "caught", (json_int_t)counts->caught, "bugs",
                     (json_int_t)counts->bugs, "bugs_caught", (json_int_t)counts->bugs_caught,
                     "inseparable", counts->inseparable);
}

static json_t *power_json(const ts_power *power) {
    json_t *corruptions = json_array();
    for (int c = 0; c < TS_CORRUPTION_COUNT; c++) {
        if (power->corruptions[c].cases > 0) {
            json_array_append_new(corruptions, catch_json(&power->corruptions[c]));
        }
    }
    json_t *defects = json_array();
    for (int d = 0; d < power->defect_count; d++) {
        json_array_append_new(defects, catch_json(&power->defects[d]));
    }
    return json_pack("{so so so so so}", "median_relative_error", ts_json_real(power->median_error),
                     "least_relative_error", ts_json_real(power->least_error),
                     "least_relative_error_output", ts_json_text(power->least_error_output),
                     "corruptions", corruptions, "defects", defects);
}

static json_t *growth_json(ts_growth growth) {
    if (!growth.size) {
        return json_null();
    }
    return json_pack("{so sI so sI so}", "dim", ts_json_text(growth.size), "small_size",
                     (json_int_t)growth.small_size, "small_need", ts_json_real(growth.small_need),
                     "large_size", (json_int_t)growth.large_size, "large_need",
                     ts_json_real(growth.large_need));
}

static void put_old(json_t *object, const ts_calibration *calibration, const ts_promise *promise) {
    ts_rule rule = ts_old_rule_settled(promise);
    ts_flakes flakes = ts_old_flakes(calibration, promise);
    put_rule(object, &rule);
    put(object, "failures", json_integer(promise->old_failures));
    put(object, "flake_rate", ts_json_real(flakes.rate));
    put(object, "interval", json_pack("[f f]", flakes.low, flakes.high));
    put(object, "flakes_too_often", json_boolean(flakes.too_many));
    put(object, "proven", json_boolean(flakes.proven));
}

static json_t *group_json(const ts_calibration *calibration, const ts_promise *promise,
                          ts_arena *arena) {
    const ts_group *group = promise->group;
    const ts_suite_info *suite = &calibration->groups.run->manifest->suites[group->suite];
    json_t *object = json_object();
    for (int facet = 0; facet < TS_FACET_COUNT; facet++) {
        put(object, ts_facet_names[facet], ts_json_text(group->names[facet]));
    }
    put(object, "op", ts_json_text(suite->op));
    put(object, "against", ts_json_text(suite->against));
    put(object, "inputs", ts_json_text(suite->inputs));
    put(object, "shapes", ts_json_text(ts_promised_shapes(&calibration->groups, group, arena)));
    put(object, "cases", json_integer(group->cases));
    put(object, "declined", json_integer(group->uncompared));
    put(object, "verdicts", ts_verdicts_json(&group->verdicts));
    put(object, "confidence", json_real(calibration->request.confidence));
    put(object, "test_cases", json_integer(calibration->request.test_cases));
    put(object, "supported_rate", ts_json_real(promise->supported_rate));
    put(object, "cases_needed",
        json_integer(ts_cases_needed(calibration, ts_wanted_rate(&calibration->request))));
    return object;
}

/* The tolerance for a test whose expected value is a cast f32 reference, if there is one. */
static void put_usual(json_t *object, const ts_calibration *calibration, const ts_advice *usual,
                      ts_arena *arena) {
    static const char *const keys[TS_RULE_PARAM_SCALE] = {"usual_atol", "usual_rtol",
                                                          "usual_factor", "usual_limit"};
    if (usual->expected != TS_EXPECTED_CAST || usual->standing != TS_PROMISED) {
        return;
    }
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        if (ts_rule_has_rule_param(usual->rule.kind, rule_param)) {
            put(object, keys[rule_param],
                ts_json_real(ts_rule_param_value(&usual->rule, rule_param)));
        }
    }
    put(object, "usual_code", ts_json_text(ts_plain_snippet(calibration, usual, arena)));
}

static void put_promise(json_t *object, const ts_calibration *calibration, const ts_advice *advice,
                        const ts_promise *promise, ts_arena *arena) {
    put_rule(object, &advice->rule);
    bool passes_zeros = advice->standing == TS_PASSES_ZEROS;
    put(object, "passes_zeros", json_boolean(passes_zeros));
    put(object, "code",
        ts_json_text(passes_zeros ? NULL : ts_plain_snippet(calibration, advice, arena)));
    put_usual(object, calibration, ts_offered(advice), arena);
    put(object, "scope",
        ts_json_text(
            ts_scope_sentence(&calibration->groups, ts_offered(advice), promise->group, arena)));
    put(object, "rate", json_real(promise->rate));
    put(object, "test_rate",
        json_real(ts_test_rate(promise->rate, calibration->request.test_cases)));
    put(object, "choosing_cases", json_integer(promise->choosers));
    put(object, "grows", growth_json(ts_growth_find(calibration, advice, promise)));
}

static void put_details(json_t *object, ts_details details) {
    json_t *sentences = json_array();
    json_t *topics = json_array();
    for (int i = 0; i < details.count; i++) {
        json_array_append_new(sentences, ts_json_text(details.items[i].text));
        json_array_append_new(topics, json_string(details.items[i].topic));
    }
    put(object, "sentences", sentences);
    put(object, "topics", topics);
}

/* In an audit the rule in use is the subject, and the promised one an aside; otherwise the reverse.
 */
static json_t *promise_json(const ts_calibration *calibration, const ts_advice *advice,
                            const ts_promise *promise, const ts_defect_runs *runs,
                            ts_arena *arena) {
    bool audit = calibration->request.audit;
    bool promised = ts_keeps_rate(advice);
    json_t *object = group_json(calibration, promise, arena);
    json_t *aside = (audit ? promised : promise->has_old) ? json_object() : json_null();
    if (promised) {
        put_promise(audit ? aside : object, calibration, advice, promise, arena);
    }
    if (promise->has_old) {
        put_old(audit ? object : aside, calibration, promise);
    }
    if (audit) {
        put(object, "rate", json_real(ts_wanted_rate(&calibration->request)));
        put(object, "vacuous", json_boolean(ts_old_is_vacuous(promise)));
        put(object, "scale",
            ts_json_real(promised && !promise->group->is_integer ? advice->scale : NAN));
    }
    put(object, audit ? "safe" : "in_use", aside);
    if (audit || promised) {
        ts_power power = ts_power_find(calibration, advice, promise, runs, arena);
        put(object, "power", power_json(&power));
    }
    put(object, "compared_with",
        ts_json_text(
            ts_expected_phrase(&calibration->groups, audit ? advice : ts_offered(advice), arena)));
    put_details(object, ts_details_of(calibration, advice, promise, runs, arena));
    return object;
}

json_t *ts_calibration_json(const ts_calibration *calibration, const ts_defect_runs *runs,
                            ts_replayer replayer, ts_arena *arena) {
    const ts_run_file *run = calibration->groups.run;
    bool audit = calibration->request.audit;
    json_t *answers = json_array();
    json_t *refused = json_array();
    for (int a = 0; a < calibration->advice_count; a++) {
        const ts_advice *advice = &calibration->advice[a];
        for (int p = 0; p < advice->promise_count; p++) {
            json_array_append_new(
                audit || ts_keeps_rate(advice) ? answers : refused,
                promise_json(calibration, advice, advice->promises[p], runs, arena));
        }
    }
    json_t *alarms =
        ts_alarms_json(run->manifest, ts_calibration_alarms(calibration, arena), replayer);
    return json_pack("{so so so so so}", "alarms", alarms, audit ? "audits" : "recommendations",
                     answers, "refused", refused, "unfinished",
                     ts_json_text(ts_run_file_gaps(run, arena)), "notes",
                     ts_words_json(calibration->notes));
}
