/* A diagnosis as JSON. docs/judge.md lists the fields. */
#include "cases/sample.h"
#include "core/json.h"
#include "runner/diagnose/judging.h"

#include <math.h>

static json_t *reason_json(ts_reason reason) {
    return ts_json_text(reason == TS_NO_REASON ? NULL : ts_reasons[reason].name);
}

static json_t *worst_json(const ts_judging *judging, const ts_output_diagnosis *output) {
    if (!output->has_worst) {
        return json_null();
    }
    const ts_element_verdict *worst = &output->worst;
    const ts_tensor *shape = ts_judging_shape(judging, output->result->output);
    int64_t own_index = ts_judging_index(judging, output->result->output, worst->index);
    json_t *place = json_array();
    for (int64_t axis = shape->rank - 1, index = own_index; axis >= 0; axis--) {
        json_array_insert_new(place, 0, json_integer(index % shape->shape[axis]));
        index /= shape->shape[axis];
    }
    return json_pack("{s:I, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "index",
                     (json_int_t)own_index, "place", place, "verdict",
                     ts_verdicts[worst->verdict].name, "actual", ts_json_element(worst->actual),
                     "reference", ts_json_element(worst->reference), "excess",
                     ts_json_real(worst->excess), "sigma", ts_json_real(worst->sigma), "bound",
                     ts_json_real(worst->bound), "cancellation",
                     ts_json_real(worst->magnitude / fabs(worst->reference)));
}

static json_t *where_json(const ts_error_pattern *where) {
    if (where->count == 0) {
        return json_null();
    }
    json_t *patterns = json_array();
    for (int i = 0; i < where->pattern_count; i++) {
        const ts_pattern *pattern = &where->patterns[i];
        json_array_append_new(
            patterns, json_pack("{s:s, s:i, s:o, s:I, s:I, s:I}", "kind",
                                ts_pattern_names[pattern->kind], "axis", pattern->axis, "dim",
                                ts_json_text(pattern->dim), "low", (json_int_t)pattern->low, "high",
                                (json_int_t)pattern->high, "step", (json_int_t)pattern->step));
    }
    return json_pack("{s:I, s:o, s:o}", "elements", (json_int_t)where->count, "text",
                     ts_json_text(where->text), "patterns", patterns);
}

/* A rule that fails only for NaNs and infinities does not fail by any amount. */
static json_t *rule_outcome_json(const ts_rule_outcome *outcome, int64_t nonfinite) {
    bool has_amount = nonfinite == 0 || outcome->mismatches > nonfinite;
    return json_pack("{s:b, s:I, s:I, s:o}", "pass", outcome->pass, "mismatches",
                     (json_int_t)outcome->mismatches, "nonfinite", (json_int_t)nonfinite,
                     "max_diff", ts_json_real(has_amount ? outcome->max_diff : NAN));
}

static json_t *rules_json(const ts_judging *judging, const ts_output_diagnosis *output) {
    const ts_kernel_set *kernel_set = &judging->diagnosis.kernel_set;
    const ts_result *result = output->result;
    bool compared = !(result->flags & TS_NO_COMPARISON);
    json_t *rules = json_array();
    for (int i = 0; i < kernel_set->rule_count; i++) {
        json_t *rule = json_pack("{s:s, s:s}", "rule", ts_rule_name(kernel_set->rules[i].kind),
                                 "text", ts_judging_rule_text(judging, result, i));
        json_object_update_new(rule,
                               compared ? rule_outcome_json(&result->rules[i], output->nonfinite[i])
                                        : json_pack("{s:n, s:n, s:n, s:n}", "pass", "mismatches",
                                                    "nonfinite", "max_diff"));
        json_object_set_new(
            rule, "correctly_rounded",
            compared && ts_verdict_is_measured(result->verdict)
                ? rule_outcome_json(&output->perfect[i], output->perfect_nonfinite[i])
                : json_null());
        json_array_append_new(rules, rule);
    }
    return rules;
}

static json_t *output_json(const ts_judging *judging, const ts_output_diagnosis *output) {
    const ts_result *result = output->result;
    const ts_metrics *metrics = &result->metrics;
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"max_abs_err", metrics->max_abs_err},
        {"max_rel_err", metrics->max_rel_err},
        {"max_ulp_err", metrics->max_ulp_err},
        {"rms_err", metrics->rms_err},
        {"rel_l2", metrics->rel_l2},
        {"bias", metrics->bias},
        {"exact_share", metrics->exact_share},
        {"typical_ulps", ts_typical_ulps(result, judging->diagnosis.trial.instance.problem.dtype)},
        {"score", result->score}};
    json_t *json = json_pack(
        "{s:o, s:s, s:o, s:s, s:I}", "name",
        ts_json_text(judging->diagnosis.kernel_set.op->outputs[result->output].name), "verdict",
        ts_verdicts[result->verdict].name, "reason", reason_json(result->reason), "dtype",
        ts_formats[result->dtype].name, "elements", (json_int_t)metrics->elements);
    json_object_set_new(
        json, "reason_text",
        ts_json_text(result->reason == TS_NO_REASON ? NULL : ts_reasons[result->reason].meaning));
    for (int i = 0; i < TS_COUNT(figures); i++) {
        json_object_set_new(json, figures[i].name, ts_json_real(figures[i].value));
    }
    json_object_set_new(json, "nonfinite", json_integer(metrics->nonfinite));
    json_t *counts = json_object();
    for (int verdict = 0; verdict < TS_COUNT(output->counts); verdict++) {
        json_object_set_new(counts, ts_verdicts[verdict].name,
                            json_integer(output->counts[verdict]));
    }
    json_object_set_new(json, "element_verdicts", counts);
    json_object_set_new(json, "worst", worst_json(judging, output));
    json_object_set_new(json, "where", where_json(&output->where));
    json_object_set_new(json, "rules", rules_json(judging, output));
    return json;
}

static json_t *candidate_json(const ts_candidate *candidate) {
    return json_pack("{s:s, s:s, s:b, s:s, s:f, s:o}", "kernel", candidate->kernel, "description",
                     candidate->description, "defect", candidate->is_defect, "fit",
                     ts_fit_names[candidate->fit], "identical",
                     ts_share_identical(candidate->similarity), "unexplained",
                     ts_json_real(candidate->unexplained));
}

static json_t *explanation_json(const ts_explanation *explanation) {
    enum {
        MISFITS_SHOWN = 3
    };
    json_t *fits = json_array();
    json_t *nearest = json_array();
    for (int i = 0; i < explanation->count && i < explanation->fit_count + MISFITS_SHOWN; i++) {
        json_array_append_new(i < explanation->fit_count ? fits : nearest,
                              candidate_json(&explanation->candidates[i]));
    }
    json_t *simplest =
        explanation->fit_count > 0 ? candidate_json(&explanation->candidates[0]) : json_null();
    return json_pack("{s:o, s:o, s:o, s:i, s:f, s:b}", "simplest", simplest, "fits", fits,
                     "nearest", nearest, "tried", explanation->tried, "exact_share",
                     ts_share_identical(explanation->of_rounded), "weak", explanation->is_weak);
}

static json_t *undeclared_json(const ts_judging *judging) {
    json_t *undeclared_precisions = json_array();
    for (int i = 0; i < judging->diagnosis.undeclared_count; i++) {
        const ts_undeclared_precision *undeclared = &judging->diagnosis.undeclared_precisions[i];
        json_array_append_new(
            undeclared_precisions,
            json_pack("{s:s, s:o}", "cause", undeclared->cause, "flags",
                      ts_json_text(ts_judging_declaring_flags(judging, undeclared))));
    }
    return undeclared_precisions;
}

static void add_run(const ts_judging *judging, json_t *json) {
    const ts_outcome *outcome = judging->diagnosis.outcome;
    json_object_set_new(json, "kernel", ts_json_text(judging->kernel));
    json_object_set_new(json, "message", ts_json_text(outcome->message));
    json_object_set_new(json, "seconds", ts_json_real(outcome->seconds));
    bool differs = outcome->result_count > 0 && (outcome->results[0].flags & TS_NONDETERMINISTIC);
    json_object_set_new(json, "nondeterministic", json_boolean(differs));
    json_object_set_new(
        json, "identical_to_file",
        ts_json_real(judging->of_file.elements > 0 ? ts_share_identical(judging->of_file) : NAN));
}

json_t *ts_judging_json(const ts_judging *judging) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    const ts_problem *problem = &diagnosis->trial.instance.problem;
    const ts_outcome *outcome = diagnosis->outcome;
    json_t *outputs = json_array();
    for (int i = 0; i < outcome->result_count; i++) {
        json_array_append_new(outputs, output_json(judging, &diagnosis->outputs[i]));
    }
    json_t *notes = json_array();
    for (int i = 0; i < judging->file.note_count; i++) {
        json_array_append_new(notes, ts_json_text(judging->file.notes[i]));
    }
    ts_reason reason =
        diagnosis->gravest < 0 ? TS_NO_REASON : outcome->results[diagnosis->gravest].reason;
    json_t *json = json_pack(
        "{s:s, s:o, s:o, s:s, s:o}", "verdict", ts_verdicts[outcome->verdict].name, "reason",
        reason_json(reason), "op", ts_json_text(problem->op->name), "dtype",
        ts_formats[problem->dtype].name, "against", ts_json_text(diagnosis->kernel_set.against));
    if (diagnosis->trial.baseline) {
        json_object_set_new(json, "against_verdict",
                            json_string(ts_verdicts[diagnosis->trial.baseline->verdict].name));
    }
    const ts_sample *sample = diagnosis->trial.instance.sample;
    json_object_set_new(json, "sampled",
                        ts_json_text(sample ? ts_sample_sentence(sample, judging->arena) : NULL));
    const char *setting = diagnosis->trial.instance.setting.text;
    json_object_set_new(json, "params", ts_json_text(setting[0] ? setting : NULL));
    if (judging->kernel) {
        add_run(judging, json);
    }
    bool is_estimated =
        outcome->result_count > 0 && (outcome->results[0].flags & TS_ESTIMATED_SCALE);
    json_object_set_new(json, "estimated_scale", json_boolean(is_estimated));
    if (problem->op->quantisation_error) {
        double error = ts_quantisation_error(problem, &diagnosis->trial.reference, judging->arena);
        json_object_set_new(json, "quantisation_error", ts_json_real(error));
    }
    json_object_set_new(json, "undeclared", undeclared_json(judging));
    json_object_set_new(json, "outputs", outputs);
    if (judging->is_explained) {
        json_object_set_new(json, "explanation", explanation_json(&judging->explanation));
    }
    json_object_set_new(json, "notes", notes);
    return json;
}
