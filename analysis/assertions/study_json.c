#include "analysis/assertions/study_json.h"

#include "analysis/assertions/answer.h"
#include "analysis/stats/binomial.h"

static json_t *copy_at(const json_t *description, const char *key) {
    json_t *value = json_object_get(description, key);
    return value ? json_incref(value) : json_null();
}

static json_t *example_json(const ts_study *study, const ts_assertion *a,
                            const ts_trial_example *example) {
    if (!example->is_set) {
        return json_null();
    }
    return json_pack("{sI so so so}", "trial", (json_int_t)example->trial, "device",
                     ts_json_text(study->run->manifest->suites[example->device].name), "message",
                     ts_json_text(example->message), "replay",
                     ts_json_text(ts_study_replay(study, a, example->trial)));
}

static json_t *advice_json(const ts_assertion *a) {
    if (!a->has_advice) {
        return json_null();
    }
    const ts_number_place *place = ts_main_place(a);
    bool is_factor = a->tolerance_varies;
    return json_pack("{so so so sb so so si}", "atol",
                     ts_json_real(is_factor ? NAN : a->advice.atol), "rtol",
                     ts_json_real(is_factor || a->form != TS_FORM_CLOSE ? NAN : a->advice.rtol),
                     "factor", ts_json_real(is_factor ? a->advice.atol : NAN), "patched",
                     !a->why_no_edit, "why_not_patched", ts_json_text(a->why_no_edit), "file",
                     ts_json_text(place->file), "line", place->line);
}

static json_t *assertion_json(const ts_study *study, const ts_assertion *a) {
    json_t *row = json_pack(
        "{so so si ss sI sI sb sb so so}", "test", ts_json_text(a->test), "file",
        ts_json_text(a->file), "line", a->line, "state", ts_state_names[a->state], "trials",
        (json_int_t)a->trials, "failures", (json_int_t)a->failures, "flaky", a->is_flaky, "vacuous",
        a->is_vacuous, "atol", ts_json_real(a->in_use.atol), "rtol", ts_json_real(a->in_use.rtol));
    json_t *interval = a->trials == 0
                           ? json_null()
                           : json_pack("[ff]", ts_rate_lower_bound(a->failures, a->trials, 0.975),
                                       ts_rate_upper_bound(a->failures, a->trials, 0.975));
    json_object_update_new(
        row,
        json_pack("{ss so so sb so so sb so}", "form", ts_form_names[a->form], "dtype",
                  copy_at(a->description, "dtype"), "callers", copy_at(a->description, "callers"),
                  "broken", a->is_broken, "rate_interval", interval, "looser_by",
                  ts_json_real(ts_has_tolerance(a) ? 1 / a->largest_share : NAN), "exact",
                  ts_has_tolerance(a) && a->largest_error == 0 && !isnan(ts_error_of_metric(a, 0)),
                  "catches", ts_json_real(ts_least_caught(a, a->in_use))));
    json_object_update_new(
        row, json_pack("{so so so so}", "failure", example_json(study, a, &a->failure),
                       "heavy_tail", example_json(study, a, &a->tail), "recommended",
                       advice_json(a), "why_not_recommended", ts_json_text(a->why_no_advice)));
    return row;
}

/* A test catches what the best of its assertions does. */
static json_t *tests_json(const ts_study *study) {
    double *caught = TS_TAKE(study->arena, double, study->count);
    for (int i = 0; i < study->count; i++) {
        caught[i] = NAN;
    }
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *a = &study->assertions[i];
        double *least = &caught[a->owner - study->assertions];
        *least = a->state == TS_STATE_EXPECTED_FAILURE
                     ? *least
                     : fmin(*least, ts_least_caught(a, a->in_use));
    }
    json_t *list = json_array();
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *test = &study->assertions[i];
        if (test->form == TS_FORM_TEST) {
            json_array_append_new(list,
                                  json_pack("{so sI si so sb so}", "test", ts_json_text(test->test),
                                            "trials", (json_int_t)test->trials, "measured",
                                            test->measured, "catches", ts_json_real(caught[i]),
                                            "deterministic", !(test->flags & TS_NONDETERMINISTIC),
                                            "import_draws", ts_json_text(ts_import_draws(test))));
        }
    }
    return list;
}

json_t *ts_study_json(const ts_study *study) {
    json_t *assertions = json_array();
    for (ts_assertion **at = ts_study_in_order(study); *at; at++) {
        json_array_append_new(assertions, assertion_json(study, *at));
    }
    json_t *promise = isnan(study->rate)
                          ? json_null()
                          : json_pack("{sf sf sf}", "rate", study->rate, "confidence",
                                      study->request.confidence, "headroom", study->headroom);
    return json_pack("{so sI sb si so so so so}", "text", ts_json_text(ts_study_headline(study)),
                     "trials", (json_int_t)study->trials, "complete", !ts_study_gaps(study),
                     "unmeasured_tests", ts_study_counts(study).unmeasured, "promise", promise,
                     "notes", ts_words_json(ts_study_notes(study)), "assertions", assertions,
                     "tests", tests_json(study));
}
