#include "analysis/assertions/answer.h"

#include "analysis/stats/binomial.h"
#include "analysis/summary/phrase.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 4
};

const char *const ts_concern_headings[TS_CONCERN_COUNT] = {"Flaky",
                                                           "Vacuous",
                                                           "Failing as written, and in every trial",
                                                           "Heavy tails, which may be bugs",
                                                           "Leaking state between trials",
                                                           "Tied to their seeds",
                                                           "Constant data",
                                                           "Expected to fail",
                                                           "Tolerances",
                                                           "Assertions"};

const char ts_audit_headings[] = "line|tests|state|tolerance|fails|looser by|catches";

static double rate_of(const ts_assertion *a) {
    return (double)a->failures / (double)ts_max(a->trials, 1);
}

static double least_caught(const ts_assertion *a) {
    return ts_least_caught(a, a->in_use);
}

/* How grave an assertion is as a case of the concern, or NAN if it is none. */
static double gravity_of(const ts_assertion *a, ts_concern concern) {
    static const ts_state states[TS_CONCERN_COUNT] = {[TS_CONCERN_LEAKING] = TS_STATE_LEAKING,
                                                      [TS_CONCERN_SEED_TIED] = TS_STATE_SEED_TIED,
                                                      [TS_CONCERN_CONSTANT] = TS_STATE_CONSTANT,
                                                      [TS_CONCERN_EXPECTED] =
                                                          TS_STATE_EXPECTED_FAILURE};
    switch (concern) {
    case TS_CONCERN_FLAKY:
        return a->is_flaky ? rate_of(a) : NAN;
    case TS_CONCERN_VACUOUS:
        return a->is_vacuous ? fmax(least_caught(a), 0) : NAN;
    case TS_CONCERN_BROKEN:
        return a->is_broken ? 0 : NAN;
    case TS_CONCERN_TAIL:
        return a->tail.is_set && !a->is_flaky ? a->tail.size : NAN;
    case TS_CONCERN_ADVICE:
        return a->has_advice || a->is_flaky || a->is_vacuous ? rate_of(a) + a->is_vacuous : NAN;
    case TS_CONCERN_ANY:
        return 4 * a->is_flaky + 2 * a->is_vacuous + rate_of(a) + fmin(a->largest_share, 1) / 1000;
    default:
        return a->state == states[concern] ? rate_of(a) : NAN;
    }
}

static int compare_gravity(const void *first, const void *second, void *concern) {
    const ts_assertion *a = ((const ts_site *)first)->worst;
    const ts_assertion *b = ((const ts_site *)second)->worst;
    double x = gravity_of(a, *(ts_concern *)concern);
    double y = gravity_of(b, *(ts_concern *)concern);
    int order = (x < y) - (x > y);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : a->line - b->line;
}

ts_sites ts_study_sites(const ts_study *study, ts_concern concern) {
    ts_sites sites = {0, TS_ZEROS(study->arena, ts_site, study->count + 1)};
    for (ts_assertion **at = ts_study_in_order(study); *at; at++) {
        ts_site *site = &sites.items[sites.count];
        double gravity = gravity_of(*at, concern);
        site->all++;
        site->concerned += !isnan(gravity);
        if (!isnan(gravity) && (!site->worst || gravity > gravity_of(site->worst, concern))) {
            site->worst = *at;
        }
        if (!at[1] || at[1]->line != at[0]->line || strcmp(at[1]->file, at[0]->file) != 0) {
            sites.count += site->worst != NULL;
            sites.items[sites.count] = (ts_site){0};
        }
    }
    if (concern < TS_CONCERN_ADVICE) {
        qsort_r(sites.items, (size_t)sites.count, sizeof(ts_site), compare_gravity, &concern);
    }
    return sites;
}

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

static const char *files_that_draw(const ts_study *study) {
    json_t *files = json_object();
    for (int i = 0; i < study->count; i++) {
        if (ts_import_draws(&study->assertions[i])) {
            json_object_set_new(files, study->assertions[i].owner->file, json_null());
        }
    }
    return some_keys(files, study->arena);
}

static void add_note(ts_words *notes, const char *before, const char *subject, const char *after,
                     ts_arena *arena) {
    if (subject) {
        notes->items[notes->count++] = ts_arena_format(arena, "%s%s%s", before, subject, after);
    }
}

ts_words ts_study_notes(const ts_study *study) {
    enum {
        MOST_NOTES = 6
    };
    ts_arena *arena = study->arena;
    ts_words notes = {0, TS_TAKE(arena, const char *, MOST_NOTES)};
    ts_test_counts counts = ts_study_counts(study);
    add_note(&notes, "",
             counts.unmeasured > 0 ? ts_show_counted(counts.unmeasured, "passing test").text : NULL,
             " had nothing that we could measure.", arena);
    add_note(&notes,
             "Skipped: ", counts.skipped > 0 ? ts_show_counted(counts.skipped, "test").text : NULL,
             ".", arena);
    add_note(&notes, "Not measured, as it is not |a - b| <= atol + rtol * |b|: ",
             noted_names(study, "\nunread "), ".", arena);
    add_note(&notes,
             "Data that is drawn on import is the same in every trial: ", files_that_draw(study),
             ".", arena);
    add_note(&notes, "Seeds were replaced in ", noted_names(study, "\nseeds "), ".", arena);
    add_note(&notes, "", ts_study_gaps(study), "", arena);
    return notes;
}

const char *ts_study_promise(const ts_study *study) {
    ts_arena *arena = study->arena;
    double wanted = isnan(study->request.rate) ? TS_USUAL_SUITE_RATE : study->request.rate;
    const char *more = "";
    if (study->trials_needed > 0) {
        more = ts_arena_format(
            arena, " For a rate of %s, %srun with --trials %lld.", ts_show_share(wanted).text,
            study->tail_trials > 0 ? "fix or deselect the tests with heavy tails, or " : "",
            (long long)study->trials_needed);
    }
    if (isnan(study->rate)) {
        return ts_arena_format(arena, "These trials are too few to promise a tolerance.%s", more);
    }
    return ts_arena_format(arena,
                           "With %s confidence, the changed assertions together fail at most %s of "
                           "the suite's runs on %s. "
                           "Each has %g times the room that this needs, for other devices.%s",
                           ts_show_share(study->request.confidence).text,
                           ts_show_share(study->rate).text, devices_of(study),
                           study->request.headroom, more);
}

const char *ts_show_line(const ts_assertion *assertion, ts_arena *arena) {
    return ts_arena_format(arena, "%s:%d", assertion->file, assertion->line);
}

const char *ts_show_flake_rate(const ts_assertion *a, ts_arena *arena) {
    if (a->trials == 0) {
        return "-";
    }
    ts_shown most = ts_show_share(ts_rate_upper_bound(a->failures, a->trials, 0.975));
    if (a->failures == 0) {
        return ts_arena_format(arena, "0 (under %s)", most.text);
    }
    return ts_arena_format(arena, "%s (%s to %s)", ts_show_share(rate_of(a)).text,
                           ts_show_share(ts_rate_lower_bound(a->failures, a->trials, 0.975)).text,
                           most.text);
}

static const char *tail_phrase(const ts_assertion *a, ts_arena *arena) {
    if (isinf(a->tail.size)) {
        return ts_arena_format(arena, "in trial %lld it is far from its usual error, or is NaN",
                               (long long)a->tail.trial);
    }
    return ts_arena_format(arena, "in trial %lld its error is %s times the usual",
                           (long long)a->tail.trial, ts_show_rough(a->tail.size).text);
}

static const char *failure_phrase(const ts_assertion *a, ts_arena *arena) {
    const char *cause = a->tail.is_set ? tail_phrase(a, arena) : a->failure.message;
    return ts_arena_format(arena, "%s %s of trials%s%s",
                           a->form == TS_FORM_TEST ? "is lost in" : "fails",
                           ts_show_flake_rate(a, arena), cause ? "; " : "", cause ? cause : "");
}

/* Another assertion of the same test may catch what this one misses. */
static bool test_is_vacuous(const ts_study *study, const ts_assertion *a) {
    bool is_vacuous = true;
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *other = &study->assertions[i];
        is_vacuous &= other->owner != a->owner || other->form < TS_FORM_EXACT || other->is_vacuous;
    }
    return is_vacuous;
}

static const char *vacuous_phrase(const ts_study *study, const ts_assertion *a) {
    const ts_trial_sample *kept = TS_ITEMS(&a->kept, ts_trial_sample);
    const char *sizes = a->kept.size > 0
                            ? ts_arena_format(study->arena, " on values up to %.2g", kept->max_ref)
                            : "";
    return ts_arena_format(study->arena, "passes %s: %s%s%s",
                           a->passed_zeros >= a->passed_flipped ? "all zeros" : "a flipped sign",
                           ts_show_tolerance(a, a->in_use, study->arena), sizes,
                           test_is_vacuous(study, a) ? "; so does its whole test" : "");
}

const char *ts_site_finding(const ts_study *study, const ts_site *site, ts_concern concern) {
    ts_arena *arena = study->arena;
    const ts_assertion *a = site->worst;
    const char *finding = concern == TS_CONCERN_VACUOUS  ? vacuous_phrase(study, a)
                          : concern == TS_CONCERN_TAIL   ? tail_phrase(a, arena)
                          : concern == TS_CONCERN_ADVICE ? ts_show_advice(a, arena)
                          : concern == TS_CONCERN_BROKEN && a->failure.message
                              ? a->failure.message
                              : failure_phrase(a, arena);
    return site->all == 1
               ? finding
               : ts_arena_format(arena, "%s [%d of %d tests]", finding, site->concerned, site->all);
}

const char *ts_show_advice(const ts_assertion *a, ts_arena *arena) {
    if (!a->has_advice) {
        return ts_arena_format(arena, "gets no tolerance: %s", a->why_no_advice);
    }
    const char *change =
        a->tolerance_varies
            ? ts_arena_format(arena, "should allow %g times the error that it does", a->advice.atol)
            : ts_arena_format(arena, "%s should be %s", ts_show_tolerance(a, a->in_use, arena),
                              ts_show_tolerance(a, a->advice, arena));
    if (!a->why_no_edit) {
        return change;
    }
    const ts_number_place *place = a->places[0].file ? &a->places[0] : &a->places[1];
    const char *where =
        place->file ? ts_arena_format(arena, "%s:%d", place->file, place->line) : "it";
    return ts_arena_format(arena, "%s; edit %s by hand, since %s", change, where, a->why_no_edit);
}

const char *ts_site_replay(const ts_study *study, const ts_site *site, ts_concern concern) {
    const ts_assertion *a = site->worst;
    const ts_trial_example *example = concern == TS_CONCERN_TAIL ? &a->tail : &a->failure;
    bool has_replay =
        concern <= TS_CONCERN_TAIL && concern != TS_CONCERN_VACUOUS && example->is_set;
    return has_replay ? ts_study_replay(study, a, example->trial) : NULL;
}

void ts_audit_row(const ts_site *site, ts_arena *arena, const char *cells[TS_AUDIT_COLUMNS]) {
    const ts_assertion *a = site->worst;
    double caught = least_caught(a);
    cells[0] = ts_show_line(a, arena);
    cells[1] = ts_arena_format(arena, "%d", site->all);
    cells[2] = a->is_flaky     ? "flaky"
               : a->is_vacuous ? "vacuous"
               : a->is_broken  ? "broken"
                               : ts_state_names[a->state];
    cells[3] = ts_show_tolerance(a, a->in_use, arena);
    cells[4] = ts_show_flake_rate(a, arena);
    cells[5] = !ts_has_tolerance(a) || a->largest_share > 1 ? "-"
               : a->largest_share > 0
                   ? ts_arena_format(arena, "%sx", ts_show_rough(1 / a->largest_share).text)
               : isnan(ts_error_of_metric(a, 0)) ? "-"
                                                 : "exact here";
    cells[6] = a->is_vacuous   ? "nothing"
               : isnan(caught) ? "unknown"
                               : ts_arena_format(arena, "%s off", ts_show_share(caught).text);
}
