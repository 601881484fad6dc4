#include "analysis/assertions/answer.h"

#include "analysis/summary/phrase.h"

#include <string.h>

enum {
    MOST_NAMED = 4
};

ts_test_counts ts_study_counts(const ts_study *study) {
    ts_test_counts counts = {0};
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *a = &study->assertions[i];
        bool has_run = a->trials > 0 || a->ran_as_written;
        if (a->form == TS_FORM_TEST) {
            counts.tests += has_run;
            counts.skipped += !has_run && a->skips > 0;
            counts.unmeasured += a->passes > 0 && a->measured == 0;
        }
        counts.assertions += ts_has_tolerance(a) && has_run;
    }
    return counts;
}

static const char *devices_of(const ts_study *study) {
    const ts_manifest *manifest = study->run->manifest;
    const char **names = TS_TAKE(study->arena, const char *, manifest->suite_count);
    for (int i = 0; i < manifest->suite_count; i++) {
        names[i] = ts_run_file_selects(study->run, i) ? manifest->suites[i].name : NULL;
    }
    return ts_join(study->arena, " and ", names, manifest->suite_count);
}

const char *ts_study_headline(const ts_study *study) {
    int flaky = ts_study_sites(study, TS_CONCERN_FLAKY).count;
    int vacuous = ts_study_sites(study, TS_CONCERN_VACUOUS).count;
    return ts_arena_format(
        study->arena, "%s flaky and %s vacuous, of %s in %s. Based on %s on %s.",
        ts_show_count(flaky).text, ts_show_count(vacuous).text,
        ts_show_counted(ts_study_sites(study, TS_CONCERN_ANY).count, "assertion").text,
        ts_show_counted(ts_study_counts(study).tests, "test").text,
        ts_show_counted(study->trials, "trial").text, devices_of(study));
}

/* "a, b, c, d and 3 more", of an object's keys; or NULL. It frees the object. */
static const char *some_keys(json_t *object, ts_arena *arena) {
    ts_buffer text = {0};
    int count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at), count++) {
        if (count < MOST_NAMED) {
            ts_buffer_print(&text, "%s%s", count > 0 ? ", " : "", json_object_iter_key(at));
        }
    }
    if (count > MOST_NAMED) {
        ts_buffer_print(&text, " and %d more", count - MOST_NAMED);
    }
    json_decref(object);
    return count > 0 ? ts_buffer_finish(&text, arena) : NULL;
}

static const char *noted_names(const ts_study *study, const char *mark) {
    json_t *names = json_object();
    for (int i = 0; i < study->count; i++) {
        const char *at = study->assertions[i].notes;
        while (at && (at = strstr(at, mark))) {
            at += strlen(mark);
            json_object_set_new(names, ts_arena_copy_text(study->arena, at, strcspn(at, "\n")),
                                json_null());
        }
    }
    return some_keys(names, study->arena);
}

static const char *files_that_draw(const ts_study *study, const char *how) {
    json_t *files = json_object();
    for (int i = 0; i < study->count; i++) {
        const char *draws = ts_import_draws(&study->assertions[i]);
        if (draws && strcmp(draws, how) == 0) {
            json_object_set_new(files, study->assertions[i].owner->file, json_null());
        }
    }
    return some_keys(files, study->arena);
}

static bool is_vacuous_by_seed(const ts_assertion *a) {
    return a->is_vacuous_by_seed;
}

/* A bare metric is there to measure a loss of accuracy, so it is odd that it finds none. */
static bool is_exact_metric(const ts_assertion *a) {
    return a->form > TS_FORM_CLOSE && ts_measures_error(a) && a->state == TS_STATE_SWEPT &&
           a->trials > 0 && a->largest_error == 0 && ts_error_of_metric(a, a->in_use.atol) > 0;
}

static const char *lines_where(const ts_study *study, bool (*holds)(const ts_assertion *)) {
    json_t *lines = json_object();
    for (ts_assertion **at = ts_study_in_order(study); *at; at++) {
        if (holds(*at)) {
            json_object_set_new(lines, ts_show_line(*at, study->arena), json_null());
        }
    }
    return some_keys(lines, study->arena);
}

static const char *tests_with_tails(const ts_study *study) {
    json_t *tests = json_object();
    for (int i = 0; i < study->count; i++) {
        if (study->assertions[i].tail.is_set) {
            json_object_set_new(tests, study->assertions[i].test, json_null());
        }
    }
    return some_keys(tests, study->arena);
}

static void add_note(ts_words *notes, const char *before, const char *subject, const char *after,
                     ts_arena *arena) {
    if (subject) {
        notes->items[notes->count++] = ts_arena_format(arena, "%s%s%s", before, subject, after);
    }
}

ts_words ts_study_notes(const ts_study *study) {
    enum {
        MOST_NOTES = 9
    };
    ts_arena *arena = study->arena;
    ts_words notes = {0, TS_TAKE(arena, const char *, MOST_NOTES)};
    ts_test_counts counts = ts_study_counts(study);
    add_note(&notes, "Vacuous under the suite's own seed, though not under all: ",
             lines_where(study, is_vacuous_by_seed), ".", arena);
    add_note(&notes, "Exact in every trial, so check that the kernel runs: ",
             lines_where(study, is_exact_metric), ".", arena);
    add_note(&notes, "",
             counts.unmeasured > 0 ? ts_show_counted(counts.unmeasured, "passing test").text : NULL,
             " had nothing that we could measure, as with a check of shapes or of equality; a "
             "failure there still counts.",
             arena);
    add_note(&notes,
             "Skipped: ", counts.skipped > 0 ? ts_show_counted(counts.skipped, "test").text : NULL,
             ".", arena);
    add_note(&notes, "Not measured, as it is not |a - b| <= atol + rtol * |b|: ",
             noted_names(study, "\nunread "), ".", arena);
    add_note(&notes, "Data that is drawn on import is the same in every trial: ",
             files_that_draw(study, "seeded"), ".", arena);
    add_note(&notes,
             "Data that is drawn on import with no seed differs in each run of pytest, but not "
             "between trials, so these get no tolerances: ",
             files_that_draw(study, "unseeded"), ".", arena);
    add_note(&notes, "The trials replace seeds that are set in ", noted_names(study, "\nseeds "),
             ".", arena);
    add_note(&notes, "", ts_study_gaps(study), "", arena);
    return notes;
}

bool ts_fail_unmeasured(bool has_run_a_test, ts_error *error) {
    return ts_fail(error, TS_TOO_LITTLE, "nothing was measured: %s",
                   has_run_a_test
                       ? "no test reached a comparison of floats with a tolerance. If a helper of "
                         "yours compares tensors, name it: --helper NAME:ACTUAL,EXPECTED,ATOL,RTOL"
                       : "every test was skipped");
}

const char *ts_study_promise(const ts_study *study) {
    ts_arena *arena = study->arena;
    double wanted = ts_wanted_suite_rate(study);
    const char *more = "";
    if (study->trials_needed > 0) {
        const char *tails = study->tail_trials > 0 ? tests_with_tails(study) : NULL;
        more = ts_arena_format(
            arena, " For a rate of %s, %srun with --trials %lld.", ts_show_share(wanted).text,
            tails ? ts_arena_format(arena, "fix or deselect the tests with heavy tails (%s), or ",
                                    tails)
                  : "",
            (long long)study->trials_needed);
    }
    if (isnan(study->rate)) {
        return ts_arena_format(
            arena, "These trials are too few to promise a tolerance%s.%s",
            study->supported_rate < 1
                ? ts_arena_format(arena, ", except with --rate %g", study->supported_rate)
                : "",
            more);
    }
    return ts_arena_format(
        arena,
        "With %s confidence, the changed assertions together fail at most %s of "
        "the suite's runs on %s. "
        "Each has %g times the tolerance that the trials need, as a margin for other devices.%s",
        ts_show_share(study->request.confidence).text, ts_show_share(study->rate).text,
        devices_of(study), study->headroom, more);
}
