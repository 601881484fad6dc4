#include "analysis/summary/summary_json.h"

#include <math.h>

static json_t *example_json(const ts_manifest *manifest, const ts_example *example,
                            const ts_rule *rule, ts_replayer replayer) {
    if (!example->present) {
        return json_null();
    }
    const ts_suite_info *suite = &manifest->suites[example->suite];
    return json_pack(
        "{so sI so so ss ss so so so so so}", "suite", ts_json_text(suite->name), "index",
        (json_int_t)example->index, "kernel", ts_json_text(suite->kernels.items[example->kernel]),
        "output", ts_json_text(suite->outputs.items[example->output]), "dtype",
        ts_formats[example->dtype].name, "verdict", ts_verdicts[example->verdict].name, "reason",
        ts_json_text(example->reason ? ts_reasons[example->reason].name : NULL), "score",
        ts_json_real(example->score), "max_abs_err", ts_json_real(example->max_abs_err), "message",
        ts_json_text(example->message), "replay",
        ts_json_text(replayer.line(replayer.context, example, rule)));
}

json_t *ts_verdicts_json(const ts_verdict_count *counts) {
    json_t *object = json_object();
    for (int verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
        json_object_set_new(object, ts_verdicts[verdict].name,
                            json_integer(counts->counts[verdict]));
    }
    return object;
}

static json_t *reasons_json(const ts_manifest *manifest, const ts_alarm *alarm,
                            ts_replayer replayer) {
    json_t *list = json_array();
    for (ts_reason reason = 0; reason < TS_REASON_COUNT; reason++) {
        if (ts_has_reason(alarm->counts, alarm->verdict, reason)) {
            json_array_append_new(
                list, json_pack("{ss sI so}", "reason", ts_reasons[reason].name, "cases",
                                (json_int_t)alarm->counts->reasons[reason], "worst",
                                example_json(manifest, &alarm->counts->worst_by_reason[reason],
                                             NULL, replayer)));
        }
    }
    return list;
}

json_t *ts_alarms_json(const ts_manifest *manifest, ts_alarms alarms, ts_replayer replayer) {
    json_t *list = json_array();
    for (int i = 0; i < alarms.count; i++) {
        const ts_alarm *alarm = &alarms.items[i];
        json_array_append_new(
            list,
            json_pack("{ss sI so so so}", "verdict", ts_verdicts[alarm->verdict].name, "cases",
                      (json_int_t)alarm->counts->counts[alarm->verdict], "text",
                      ts_json_text(alarm->sentence), "worst",
                      example_json(manifest, &alarm->counts->worst[alarm->verdict], NULL, replayer),
                      "reasons", reasons_json(manifest, alarm, replayer)));
    }
    return list;
}

static json_t *quantiles_json(const ts_sketch *sketch) {
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}, {"max", 1}};
    json_t *object = json_object();
    for (int i = 0; i < TS_COUNT(quantiles); i++) {
        json_object_set_new(object, quantiles[i].name,
                            ts_json_real(ts_sketch_quantile(sketch, quantiles[i].share)));
    }
    return object;
}

static json_t *rules_json(const ts_suite_info *suite, const ts_rule_count *counts,
                          ts_arena *arena) {
    json_t *list = json_array();
    for (int i = 0; i < suite->rule_count; i++) {
        json_array_append_new(
            list,
            json_pack("{ss ss sI sI so}", "rule", ts_rule_name(suite->rules[i].kind), "text",
                      ts_rule_show(&suite->rules[i], arena), "cases", (json_int_t)counts[i].cases,
                      "failures", (json_int_t)counts[i].failures, "flake_rate",
                      ts_json_real((double)counts[i].failures / (double)counts[i].cases)));
    }
    return list;
}

/* What the rows of kernels and of outputs have in common. */
static json_t *row_json(const ts_suite_info *suite, const ts_kernel_summary *kernel,
                        const ts_verdict_count *verdicts) {
    return json_pack("{so so so ss so sI so so}", "suite", ts_json_text(suite->name), "op",
                     ts_json_text(suite->op), "kernel",
                     ts_json_text(suite->kernels.items[kernel->kernel]), "dtype",
                     ts_formats[kernel->dtype].name, "params", ts_json_text(kernel->params),
                     "cases", (json_int_t)verdicts->cases, "verdicts", ts_verdicts_json(verdicts),
                     "seconds", quantiles_json(&kernel->seconds));
}

static json_t *output_json(const ts_manifest *manifest, const ts_kernel_summary *kernel, int row,
                           ts_replayer replayer, ts_arena *arena) {
    const ts_suite_info *suite = &manifest->suites[kernel->suite];
    const ts_output_summary *output = &kernel->outputs[row];
    json_t *object = row_json(suite, kernel, &output->verdicts);
    json_object_set_new(object, "output", ts_json_text(suite->outputs.items[row]));
    for (int m = 0; m < TS_MEASURE_COUNT; m++) {
        json_object_set_new(object, ts_measure_names[m], quantiles_json(&output->measures[m]));
    }
    json_object_set_new(object, "exact_share", ts_json_real(ts_mean_exact_share(output)));
    json_object_set_new(object, "rules", rules_json(suite, output->rules, arena));
    json_object_set_new(object, "worst", example_json(manifest, &output->largest, NULL, replayer));
    return object;
}

static json_t *kernel_json(const ts_manifest *manifest, const ts_kernel_summary *kernel,
                           ts_replayer replayer, ts_arena *arena) {
    const ts_suite_info *suite = &manifest->suites[kernel->suite];
    json_t *object = row_json(suite, kernel, &kernel->verdicts);
    json_t *rules = rules_json(suite, kernel->rules, arena);
    for (int i = 0; i < suite->rule_count; i++) {
        json_object_set_new(
            json_array_get(rules, (size_t)i), "first_failure",
            example_json(manifest, &kernel->first_failures[i], &suite->rules[i], replayer));
    }
    json_object_set_new(object, "rules", rules);
    json_object_set_new(object, "nondeterministic", json_integer(kernel->nondeterministic));
    json_object_set_new(object, "estimated_scale", json_boolean(kernel->is_estimated));
    json_object_set_new(object, "sampled", json_integer(kernel->sampled));
    if (suite->is_quantised) {
        json_object_set_new(object, "quantisation_error",
                            quantiles_json(&kernel->quantisation_error));
    }
    json_object_set_new(object, "did_not_repeat", json_integer(kernel->did_not_repeat));
    return object;
}

static json_t *origins_json(const ts_manifest *manifest, const ts_summary *summary,
                            ts_arena *arena) {
    json_t *list = json_array();
    for (int o = 0; o < manifest->origin_count; o++) {
        const ts_origin *origin = &manifest->origins[o];
        json_array_append_new(list, json_pack("{so so so sn}", "host", ts_json_text(origin->host),
                                              "device", ts_json_text(origin->device), "details",
                                              ts_json_text(origin->details), "stands_apart"));
    }
    for (int i = 0; i < summary->outlier_count; i++) {
        const ts_outlier *outlier = &summary->outliers[i];
        json_object_set_new(json_array_get(list, (size_t)outlier->origin), "stands_apart",
                            ts_json_text(ts_outlier_sentence(manifest, outlier, arena)));
    }
    return list;
}

json_t *ts_summary_json(const ts_run_file *run, const ts_summary *summary, ts_replayer replayer,
                        ts_arena *arena) {
    const ts_manifest *manifest = run->manifest;
    json_t *groups = json_array();
    json_t *kernels = json_array();
    for (int k = 0; k < summary->kernel_count; k++) {
        const ts_kernel_summary *kernel = summary->kernels[k];
        json_array_append_new(kernels, kernel_json(manifest, kernel, replayer, arena));
        for (int row = 0; row < manifest->suites[kernel->suite].outputs.count; row++) {
            if (kernel->outputs[row].verdicts.cases > 0) {
                json_array_append_new(groups, output_json(manifest, kernel, row, replayer, arena));
            }
        }
    }
    return json_pack(
        "{sI so so so so so so}", "cases", (json_int_t)summary->cases, "notes",
        ts_words_json(ts_summary_unmeasured(manifest, summary, arena)), "unfinished",
        ts_json_text(ts_run_file_gaps(run, arena)), "alarms",
        ts_alarms_json(manifest, ts_summary_alarms(manifest, summary, arena), replayer), "groups",
        groups, "kernels", kernels, "origins", origins_json(manifest, summary, arena));
}
