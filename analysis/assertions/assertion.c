#include "analysis/assertions/assertion.h"

#include "analysis/assertions/observe.h"
#include "analysis/stats/order.h"
#include "core/text.h"

#include <stdlib.h>

/* A test's own arithmetic may be as coarse as bf16's, so its verdict and ours can differ by this.
 */
#define DISAGREEMENT 0.1

const char *const ts_form_names[TS_FORM_COUNT] = {"test",  "other", "exact",
                                                  "close", "upper", "lower"};
const char *const ts_state_names[TS_STATE_COUNT] = {"swept", "constant", "seed-tied", "leaking",
                                                    "expected-failure"};

/* Any other word, or none, is row 0. */
static int row_at(const json_t *object, const char *key, ts_names names) {
    return ts_json_text_at(object, key)
               ? (int)ts_max(ts_name_find(names, ts_json_text_at(object, key)), 0)
               : 0;
}

static ts_number_place place_of(const json_t *object) {
    ts_number_place place = {
        ts_json_text_at(object, "file"),           (int)ts_json_integer_at(object, "line"),
        ts_json_text_at(object, "why_not"),        (int)ts_json_integer_at(object, "column"),
        (int)ts_json_integer_at(object, "length"), ts_json_text_at(object, "keyword"),
        json_object_get(object, "uses"),           ts_json_text_at(object, "serves"),
        (int)ts_json_integer_at(object, "tests"),  ts_json_text_at(object, "name"),
        ts_json_text_at(object, "condition")};
    if (!place.why_not && !place.serves) {
        place.why_not = "its source was not found";
    }
    return place;
}

/* A number that several calls share may have no edit at one call, but the user can still make one.
 */
static ts_number_place call_of(const ts_assertion *assertion, const json_t *object) {
    const json_t *at_call = json_object_get(object, "at_call");
    const json_t *in_test = json_array_get(json_object_get(object, "uses"), 0);
    if (json_is_object(at_call)) {
        return place_of(at_call);
    }
    return json_integer_value(json_array_get(in_test, 1)) > 1
               ? (ts_number_place){assertion->file, assertion->line,
                                   "its number also serves larger errors on other lines"}
               : (ts_number_place){0};
}

const char *ts_place_key(const ts_number_place *place, ts_arena *arena) {
    return ts_arena_format(arena, "%s:%d:%d:%s:%s", place->file ? place->file : "", place->line,
                           place->column, place->keyword ? place->keyword : "",
                           place->condition ? place->condition : "");
}

void ts_assertion_describe(ts_assertion *assertion, const json_t *description) {
    static const char *const metrics[] = {"other", "error", "similarity", "decibels"};
    static const char *const sides[] = {"either", "first", "second"};
    const char *test = ts_json_text_at(description, "test");
    const char *file = ts_json_text_at(description, "file");
    *assertion = (ts_assertion){
        .test = test ? test : "",
        .file = file ? file : "",
        .line = (int)ts_json_integer_at(description, "line"),
        .description = description,
        .form = (ts_form)row_at(description, "form", TS_ALL_NAMES(ts_form_names)),
        .metric = (ts_metric_kind)row_at(description, "metric", TS_ALL_NAMES(metrics)),
        .kernel = (ts_kernel_side)row_at(description, "kernel", TS_ALL_NAMES(sides)),
        .places = {place_of(json_object_get(description, "atol")),
                   place_of(json_object_get(description, "rtol"))},
        .precision = TS_BF16,
        .in_use = {NAN, NAN},
        .digest_device = -1};
    assertion->calls[0] = call_of(assertion, json_object_get(description, "atol"));
    assertion->calls[1] = call_of(assertion, json_object_get(description, "rtol"));
}

double ts_error_of_metric(const ts_assertion *assertion, double value) {
    if (assertion->form != TS_FORM_LOWER) {
        return value < 0 ? 0 : value;
    }
    if (assertion->metric == TS_SIMILARITY_METRIC) {
        return value > 1 ? 0 : 1 - value;
    }
    return assertion->metric == TS_DECIBEL_METRIC ? pow(10, -value / 20) : NAN;
}

double ts_limit_for_error(const ts_assertion *assertion, double error) {
    if (assertion->form != TS_FORM_LOWER) {
        return ts_round_up(error);
    }
    if (!(error < 1)) {
        return NAN;
    }
    if (assertion->metric == TS_DECIBEL_METRIC) {
        return floor(-200 * log10(error)) / 10;
    }
    /* By way of text, so that 1 - 0.00012 is the very double that 0.99988 is. */
    ts_arena arena = {0};
    double limit =
        strtod(ts_arena_format(&arena, "%.15f", 1 - ts_round_up(fmax(error, 1e-13))), NULL);
    ts_arena_free(&arena);
    return limit;
}

ts_trial_sample ts_sample_of(const ts_assertion *assertion, const ts_record *record,
                             const ts_result *result) {
    const ts_metrics *metrics = &result->metrics;
    ts_trial_sample sample = {
        record->suite,       record->index,        result->hull.size,
        result->hull.points, metrics->max_abs_err, result->asserted.value,
        metrics->mean_ref,   metrics->max_ref,     result->asserted.max_actual};
    if (assertion->form > TS_FORM_CLOSE) {
        sample.error = ts_error_of_metric(assertion, result->asserted.value);
        double limit = ts_error_of_metric(assertion, result->asserted.atol);
        sample.share = sample.error == 0 && limit > 0 ? 0 : sample.error / limit;
    }
    bool is_unexplained = assertion->form == TS_FORM_CLOSE &&
                          (result->flags & TS_ASSERTION_FAILED) && sample.share < 1 - DISAGREEMENT;
    if (metrics->unmatched > 0 || is_unexplained) {
        sample.error = sample.share = INFINITY;
    }
    return sample;
}

/* A value that is zero in exact arithmetic comes out as noise, on which the two sides disagree. */
static bool is_zero(const ts_assertion *assertion, double size, double error) {
    return size == 0 || (error >= size / 2 && size <= sqrt(ts_epsilon_of(assertion->precision)));
}

static unsigned passing_as(const ts_assertion *assertion, ts_kernel_side side,
                           const ts_trial_sample *sample, ts_tolerance tolerance) {
    double size = side == TS_FIRST_SIDE ? sample->max_ref : sample->max_actual;
    if (!isfinite(sample->error) || is_zero(assertion, size, sample->error)) {
        return TS_EXPECTS_ZERO;
    }
    double allowed = tolerance.atol + tolerance.rtol * size;
    bool zeros_pass = size <= (side == TS_FIRST_SIDE ? allowed : tolerance.atol);
    return (zeros_pass ? TS_ZEROS_PASS : 0) | (2 * size <= allowed ? TS_FLIPPED_PASSES : 0);
}

unsigned ts_wrong_kernels_passing(const ts_assertion *assertion, const ts_trial_sample *sample,
                                  ts_tolerance tolerance) {
    if (assertion->form != TS_FORM_CLOSE) {
        return 0;
    }
    if (assertion->kernel != TS_EITHER_SIDE) {
        return passing_as(assertion, assertion->kernel, sample, tolerance);
    }
    unsigned first = passing_as(assertion, TS_FIRST_SIDE, sample, tolerance);
    unsigned second = passing_as(assertion, TS_SECOND_SIDE, sample, tolerance);
    return (first | second) & TS_EXPECTS_ZERO ? TS_EXPECTS_ZERO : first & second;
}

double ts_least_caught(const ts_assertion *assertion, ts_tolerance tolerance) {
    double caught[TS_KEPT_TRIALS];
    int count = 0;
    for (int64_t i = 0; i < TS_LENGTH(&assertion->kept, ts_trial_sample) && count < TS_KEPT_TRIALS;
         i++) {
        const ts_trial_sample *sample = &TS_ITEMS(&assertion->kept, ts_trial_sample)[i];
        if (assertion->form == TS_FORM_CLOSE && sample->max_ref > 0 &&
            !isnan(tolerance.atol + tolerance.rtol)) {
            caught[count++] = tolerance.atol / sample->max_ref + tolerance.rtol;
        }
    }
    return ts_quantile(caught, count, 0.5);
}

const char *ts_show_tolerance(const ts_assertion *assertion, ts_tolerance tolerance,
                              ts_arena *arena) {
    if (!ts_has_tolerance(assertion)) {
        return "-";
    }
    /* A computed one has many digits, and only this trial's. */
    const char *atol =
        ts_arena_format(arena, assertion->tolerance_varies ? "%.3g" : "%.15g", tolerance.atol);
    if (assertion->form != TS_FORM_CLOSE) {
        return ts_arena_format(arena, "%s %s", assertion->form == TS_FORM_UPPER ? "<" : ">", atol);
    }
    return tolerance.rtol == 0 ? ts_arena_format(arena, "atol=%s", atol)
                               : ts_arena_format(arena, "atol=%s, rtol=%.6g", atol, tolerance.rtol);
}
