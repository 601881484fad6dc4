#include "analysis/assertions/study.h"

#include "analysis/assertions/observe.h"
#include "analysis/store/assertion_table.h"
#include "core/scalar.h"
#include "core/text.h"

#include <stdlib.h>
#include <string.h>

/* Where something holds in this share of the trials, it is the rule. */
#define NEARLY_ALL 0.9
/* A pass that takes more of its tolerance than this is no matter of the test's own rounding. */
#define MOST_PASSING_SHARE 1.1
/* A value that was recorded under its seed matches this much better there than under any other. */
#define GOLDEN_FACTOR 100.0

enum {
    FEWEST_TO_TELL = 2 /* trials, to tell a constant or a golden value */
};

static void keep_sample(ts_assertion *assertion, ts_trial_sample sample, ts_arena *arena) {
    ts_point *hull = TS_TAKE(arena, ts_point, sample.hull_size);
    memcpy(hull, sample.hull, (size_t)sample.hull_size * sizeof *hull);
    sample.hull = hull;
    *TS_PUSH(&assertion->kept, ts_trial_sample) = sample;
}

static void count_power(ts_assertion *a, const ts_result *result, const ts_trial_sample *sample) {
    /* A wrong kernel would miss the infinities, and each call's own tolerance is not kept. */
    unsigned unknown = TS_SHARED_INFINITY | TS_SHARED_NAN | TS_TOLERANCE_VARIED;
    ts_tolerance tolerance = {result->asserted.atol, result->asserted.rtol};
    unsigned passing = result->flags & unknown ? 0 : ts_wrong_kernels_passing(a, sample, tolerance);
    if (sample->trial == 0) {
        a->has_power_as_written |= passing == 0;
        a->is_vacuous_as_written |= passing > TS_EXPECTS_ZERO;
    } else if (passing != TS_EXPECTS_ZERO) {
        a->nonzero++;
        a->passed_zeros += (passing & TS_ZEROS_PASS) != 0;
        a->passed_flipped += (passing & TS_FLIPPED_PASSES) != 0;
    }
}

static void count_measurement(ts_study *study, ts_assertion *a, const ts_record *record,
                              const ts_result *result) {
    const ts_asserted *asserted = &result->asserted;
    if (isnan(a->in_use.atol)) {
        a->in_use = (ts_tolerance){asserted->atol, asserted->rtol};
    }
    a->tolerance_varies |= (result->flags & TS_TOLERANCE_VARIED) ||
                           !ts_same_number(a->in_use.atol, asserted->atol) ||
                           !ts_same_number(a->in_use.rtol, asserted->rtol);
    if (ts_epsilon_of(result->dtype) < ts_epsilon_of(a->precision)) {
        a->precision = result->dtype;
    }
    ts_trial_sample sample = ts_sample_of(a, record, result);
    a->is_misread |= !(result->flags & TS_ASSERTION_FAILED) && sample.share > MOST_PASSING_SHARE;
    a->largest_error = fmax(a->largest_error, sample.error);
    a->largest_share = fmax(a->largest_share, sample.share);
    count_power(a, result, &sample);
    if (record->index <= TS_KEPT_TRIALS) {
        keep_sample(a, sample, study->arena);
    }
    if (record->index > 0) {
        a->data_varies |= a->digest_device == record->suite && a->digest != result->output_hash;
        a->digest_device = record->suite;
        a->digest = result->output_hash;
    }
}

static const char *copy_of(const char *text, ts_arena *arena) {
    return text ? ts_arena_format(arena, "%s", text) : NULL;
}

/* The best example is one that has been seen to fail alone. Otherwise any but trial 0 will do. */
static void note_failure(ts_study *study, ts_assertion *a, const ts_record *record,
                         const ts_result *outcome) {
    bool is_confirmed = (outcome->flags & TS_REPEATED) != 0;
    if (a->failure.trial == 0 || (is_confirmed && a->failure.size == 0)) {
        const char *message = a->form <= TS_FORM_OTHER ? outcome->message : NULL;
        message =
            message ? ts_arena_copy_text(study->arena, message, strcspn(message, "\n")) : NULL;
        a->failure = (ts_trial_example){true, record->suite, record->index, is_confirmed, message};
    }
}

static const ts_result *outcome_for(const ts_study *study, const ts_assertion *a,
                                    const ts_record *record) {
    int row = (int)(a->owner - study->assertions);
    int low = 0;
    for (int high = record->result_count - 1; low < high;) {
        int middle = (low + high) / 2;
        bool is_before = record->results[middle].kernel < row;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    return &record->results[low];
}

static void count_result(ts_study *study, const ts_record *record, const ts_result *result) {
    ts_assertion *a = &study->assertions[result->kernel];
    a->flags |= result->flags;
    if (result->verdict == TS_UNSUPPORTED) {
        a->skips++;
        return;
    }
    bool is_lost = ts_verdict_is_fatal(result->verdict);
    bool failed = a->form == TS_FORM_TEST ? is_lost : (result->flags & TS_ASSERTION_FAILED) != 0;
    if (record->index == 0) {
        a->ran_as_written = true;
        a->failed_as_written |= failed;
        a->notes = a->notes ? a->notes : copy_of(result->message, study->arena);
    } else {
        a->trials++;
        a->failures += failed;
    }
    a->passes += result->verdict == TS_OK;
    if (failed) {
        note_failure(study, a, record, outcome_for(study, a, record));
    }
    if (a->form >= TS_FORM_EXACT) {
        count_measurement(study, a, record, result);
    }
}

static bool count_trial(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    ts_study *study = context;
    study->trials += record->index > 0;
    for (int i = 0; i < record->result_count; i++) {
        count_result(study, record, &record->results[i]);
    }
    return true;
}

static bool matches_only_as_written(const ts_assertion *a) {
    const ts_trial_sample *kept = TS_ITEMS(&a->kept, ts_trial_sample);
    int64_t count = TS_LENGTH(&a->kept, ts_trial_sample);
    int64_t worse = 0;
    for (int64_t i = 1; i < count && kept[0].trial == 0; i++) {
        worse += kept[i].error > GOLDEN_FACTOR * kept[0].error;
    }
    return count > 1 && (double)worse >= NEARLY_ALL * (double)(count - 1);
}

/* A golden value with a loose tolerance passes some trials by chance. */
static bool is_tied_to_seed(const ts_assertion *a) {
    double rate = (double)a->failures / (double)ts_max(a->trials, 1);
    return (a->owner->flags & TS_SEEDED) && a->ran_as_written && !a->failed_as_written &&
           a->trials >= FEWEST_TO_TELL &&
           (rate >= NEARLY_ALL || (rate >= 0.5 && matches_only_as_written(a)));
}

static ts_state state_of(const ts_assertion *a) {
    if ((a->flags | a->owner->flags) & TS_EXPECTED_TO_FAIL) {
        return TS_STATE_EXPECTED_FAILURE;
    }
    if (a->owner->flags & (TS_LEAKS | TS_DID_NOT_REPEAT)) {
        return TS_STATE_LEAKING;
    }
    if (is_tied_to_seed(a)) {
        return TS_STATE_SEED_TIED;
    }
    /* A metric that is exact in every trial says nothing about the data behind it. */
    bool is_exact_metric =
        a->form > TS_FORM_CLOSE && a->metric != TS_UNKNOWN_METRIC && a->largest_error == 0;
    bool is_constant = a->form >= TS_FORM_EXACT && a->trials >= FEWEST_TO_TELL && !a->data_varies &&
                       !is_exact_metric;
    return is_constant ? TS_STATE_CONSTANT : TS_STATE_SWEPT;
}

static void conclude(ts_assertion *a) {
    if (a->form == TS_FORM_OTHER) { /* it has a result only when it fails */
        a->trials = a->owner->trials;
        a->ran_as_written = a->owner->ran_as_written;
    }
    a->owner->measured += ts_has_tolerance(a);
    a->state = state_of(a);
    bool may_be_blamed = a->state == TS_STATE_SWEPT || a->state == TS_STATE_CONSTANT;
    bool always_fails = a->failures == a->trials && (a->failed_as_written || !a->ran_as_written);
    a->is_broken = may_be_blamed && a->failure.is_set && always_fails;
    a->is_flaky = a->state == TS_STATE_SWEPT && a->failure.is_set && !always_fails;
    double most = (double)ts_max(a->passed_zeros, a->passed_flipped);
    bool may_be_vacuous = may_be_blamed && !a->is_misread && !a->has_power_as_written;
    a->is_vacuous = may_be_vacuous && most > 0 && most >= NEARLY_ALL * (double)a->nonzero;
    /* That is no finding: a seed that is set on import gives a test other data when it runs alone.
     */
    a->is_vacuous_by_seed = may_be_vacuous && !a->is_vacuous && a->is_vacuous_as_written &&
                            (a->owner->flags & TS_SEEDED);
}

static bool describe(ts_study *study, ts_error *error) {
    const ts_assertion_table *table = &study->run->manifest->assertions;
    for (int i = 0; i < study->count; i++) {
        json_t *description = json_loads(table->descriptions[i], 0, NULL);
        json_array_append_new(study->descriptions, description);
        ts_assertion_describe(&study->assertions[i], description);
        const char *owner = ts_json_text_at(description, "owner");
        int row = owner ? ts_assertion_find(table, owner) : -1;
        if (row < 0) {
            return ts_fail(error, TS_BAD_INPUT, "%s is damaged: an assertion has no test",
                           study->run->path);
        }
        study->assertions[i].owner = &study->assertions[row];
    }
    return true;
}

bool ts_study_open(ts_study *study, ts_run_file *run, ts_arena *arena, ts_error *error) {
    int count = run->manifest->assertions.ids.count;
    *study = (ts_study){run,          arena, json_loads(run->manifest->config, 0, NULL),
                        json_array(), count, TS_ZEROS(arena, ts_assertion, count),
                        .rate = NAN};
    if (!describe(study, error) ||
        !ts_run_file_walk(run, TS_ALL_PARTS, count_trial, study, error)) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        conclude(&study->assertions[i]);
    }
    return true;
}

void ts_study_close(ts_study *study) {
    for (int i = 0; i < study->count; i++) {
        ts_buffer_free(&study->assertions[i].kept);
    }
    ts_buffer_free(&study->edits);
    json_decref(study->config);
    json_decref(study->descriptions);
    *study = (ts_study){0};
}

static const char *text_or(const json_t *value, const char *otherwise) {
    return json_is_string(value) ? json_string_value(value) : otherwise;
}

const char *ts_study_replay(const ts_study *study, const ts_assertion *assertion, int64_t trial) {
    const json_t *words = json_object_get(study->config, "replay");
    const char *options = text_or(json_array_get(words, 1), "");
    const char *seed = text_or(json_object_get(study->config, "seed"), "0");
    const char *target =
        text_or(json_object_get(assertion->owner->description, "target"), assertion->test);
    ts_buffer line = {0};
    ts_buffer_print(&line, "%s --tolsweep-trial %lld", text_or(json_array_get(words, 0), "pytest"),
                    (long long)trial);
    if (strcmp(seed, "0") != 0) {
        ts_buffer_print(&line, " --tolsweep-seed %s", ts_shell_word(study->arena, seed));
    }
    /* As written, a test may draw from where the tests before it have left a generator. */
    const json_t *arguments = json_object_get(study->config, "arguments");
    for (size_t i = 0; trial == 0 && i < json_array_size(arguments); i++) {
        ts_buffer_print(&line, " %s",
                        ts_shell_word(study->arena, text_or(json_array_get(arguments, i), "")));
    }
    if (trial > 0) {
        ts_buffer_print(&line, " %s%s%s", ts_shell_word(study->arena, target), *options ? " " : "",
                        options);
    }
    return ts_buffer_finish(&line, study->arena);
}

const char *ts_study_gaps(const ts_study *study) {
    const ts_manifest *manifest = study->run->manifest;
    int64_t asked = 0;
    int64_t unbroken = 0;
    for (int i = 0; i < manifest->suite_count; i++) {
        asked += manifest->suites[i].cases - 1;
        unbroken += ts_max(study->run->coverage[i].unbroken - 1, 0);
    }
    if (unbroken >= asked) {
        return NULL;
    }
    const char *gap =
        ts_arena_format(study->arena, " Only the %s before the first gap count toward a promise.",
                        ts_show_count(unbroken).text);
    return ts_arena_format(study->arena,
                           "This run holds %s of its %s.%s The same command finishes it, and "
                           "`tolsweep merge` joins shards.",
                           ts_show_count(study->trials).text, ts_show_counted(asked, "trial").text,
                           unbroken < study->trials ? gap : "");
}

const char *ts_import_draws(const ts_assertion *assertion) {
    return ts_json_text_at(assertion->owner->description, "import_draws");
}

static int compare_places(const void *first, const void *second) {
    const ts_assertion *a = *(ts_assertion *const *)first;
    const ts_assertion *b = *(ts_assertion *const *)second;
    int order = strcmp(a->file, b->file);
    order = order ? order : (a->line > b->line) - (a->line < b->line);
    order = order ? order : strcmp(a->test, b->test);
    return order ? order : (a > b) - (a < b);
}

ts_assertion **ts_study_in_order(const ts_study *study) {
    ts_assertion **listed = TS_ZEROS(study->arena, ts_assertion *, study->count + 1);
    size_t count = 0;
    for (int i = 0; i < study->count; i++) {
        if (ts_is_listed(&study->assertions[i])) {
            listed[count++] = &study->assertions[i];
        }
    }
    qsort((void *)listed, count, sizeof(ts_assertion *), compare_places);
    return listed;
}
