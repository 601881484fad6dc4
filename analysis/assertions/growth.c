#include "analysis/assertions/growth.h"

#include "analysis/stats/binomial.h"
#include "analysis/stats/ranks.h"

#include <stdlib.h>
#include <string.h>

#define FALSE_ALARM 0.01

enum {
    MOST_TRIALS = 2000 /* which is plenty for a change of a few percent, and bounds the memory */
};

const char *const ts_error_change_names[TS_ERROR_CHANGE_COUNT] = {
    "grew", "newly-fails", "shrank", "same", "only-old", "only-new", "too-few"};

/* One run's errors on one device: a row of trials for each assertion, with NAN where it has none.
 */
typedef struct errors {
    const ts_study *study;
    int device;
    int64_t trials;
    float *values;
} errors;

static bool keep_errors(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    const errors *e = context;
    for (int i = 0;
         record->suite == e->device && record->index < e->trials && i < record->result_count; i++) {
        const ts_result *result = &record->results[i];
        const ts_assertion *a = &e->study->assertions[result->kernel];
        if (ts_has_tolerance(a) && record->index > 0) {
            e->values[result->kernel * e->trials + record->index] =
                (float)ts_sample_of(a, record, result).error;
        }
    }
    return true;
}

static bool read_errors(errors *e, ts_error *error) {
    e->values = TS_TAKE(e->study->arena, float, e->study->count * e->trials);
    for (int64_t i = 0; i < e->study->count * e->trials; i++) {
        e->values[i] = NAN;
    }
    return ts_run_file_walk(e->study->run, TS_PART_ERRORS | TS_PART_HULLS | TS_PART_MAGNITUDES,
                            keep_errors, e, error);
}

/* A pull request moves lines, so an assertion is known by its test, its form and its place among
 * that test's assertions of the form. Returns an object from such names to rows. */
static json_t *rows_by_name(const ts_study *study) {
    json_t *rows = json_object();
    json_t *counts = json_object();
    for (ts_assertion **at = ts_study_in_order(study); *at; at++) {
        const char *dtype = ts_json_text_at((*at)->description, "dtype");
        const char *kind = ts_arena_format(study->arena, "%s %d %s", (*at)->test, (int)(*at)->form,
                                           dtype ? dtype : "");
        json_int_t number = ts_json_integer_at(counts, kind);
        json_object_set_new(counts, kind, json_integer(number + 1));
        json_object_set_new(rows, ts_arena_format(study->arena, "%s %d", kind, (int)number),
                            json_integer(*at - study->assertions));
    }
    json_decref(counts);
    return rows;
}

static const ts_assertion *assertion_at(const ts_study *study, const json_t *rows,
                                        const char *name) {
    const json_t *row = json_object_get(rows, name);
    return row ? &study->assertions[json_integer_value(row)] : NULL;
}

/* Given the failures of both runs, each is the new run's with the chance of its share of trials. */
static bool fails_more(const ts_assertion_change *c, int64_t old_trials, double level) {
    int64_t before = c->old ? c->old->failures : 0;
    double share = (double)c->new->trials / (double)ts_max(c->new->trials + old_trials, 1);
    bool is_newly_broken = c->new->is_broken && !(c->old && c->old->is_broken);
    return is_newly_broken || (c->new->is_flaky &&ts_binomial_at_least(
                                   c->new->failures, c->new->failures + before, share) < level);
}

static void compare_errors(const errors sides[2], double min_change, double level,
                           ts_assertion_change *c) {
    const float *old = sides[0].values + (c->old - sides[0].study->assertions) * sides[0].trials;
    const float *new = sides[1].values + (c->new - sides[1].study->assertions) * sides[1].trials;
    ts_ranked differences[MOST_TRIALS];
    int64_t count = 0;
    double sums[2] = {0};
    float largest = 0;
    for (int64_t t = 0; t < sides[0].trials; t++) {
        float difference = new[t] - old[t];
        if (isnan(difference)) {
            continue;
        }
        c->pairs++;
        sums[0] += old[t];
        sums[1] += new[t];
        c->trial = difference > largest ? t : c->trial;
        largest = fmaxf(largest, difference);
        differences[count] = (ts_ranked){fabsf(difference), difference > 0, 0};
        count += difference != 0;
    }
    c->ratio = sums[1] == sums[0] ? 1 : sums[1] / sums[0];
    ts_ranked_sort(differences, count);
    double z = ts_signed_rank_z(differences, count);
    bool is_clear = ts_two_sided_p(z) < level;
    c->change = c->pairs < TS_FEWEST_PAIRS                             ? TS_TOO_FEW_PAIRS
                : is_clear && z > 0 && c->ratio > 1 + min_change       ? TS_ERROR_GREW
                : is_clear && z < 0 && c->ratio < 1 / (1 + min_change) ? TS_ERROR_SHRANK
                                                                       : TS_ERROR_SAME;
}

static void compare_one(const errors sides[2], double min_change, double level,
                        ts_assertion_change *c) {
    c->ratio = NAN;
    c->change = !c->new ? TS_ONLY_OLD : !c->old ? TS_ONLY_NEW : TS_ERROR_SAME;
    if (!c->new) {
        return;
    }
    bool is_sample = c->new->state == TS_STATE_SWEPT || c->new->state == TS_STATE_CONSTANT;
    if (c->old && is_sample && ts_has_tolerance(c->new) && !isnan(ts_error_of_metric(c->new, 0))) {
        compare_errors(sides, min_change, level, c);
    }
    if (c->change != TS_ERROR_GREW &&
        fails_more(c, c->old ? c->old->trials : sides[0].study->trials, level)) {
        c->change = TS_NEWLY_FAILS;
        c->trial = c->new->failure.trial;
    }
}

static int compare_changes(const void *first, const void *second) {
    const ts_assertion_change *a = first;
    const ts_assertion_change *b = second;
    int order = (int)a->change - (int)b->change;
    return order ? order : (a->ratio < b->ratio) - (a->ratio > b->ratio);
}

/* The device that is selected in both runs, or else the only one of each. */
static bool pair_devices(errors sides[2], ts_error *error) {
    const ts_manifest *old = sides[0].study->run->manifest;
    const ts_manifest *new = sides[1].study->run->manifest;
    if (sides[0].study->run->suite >= 0) {
        sides[0].device = sides[0].study->run->suite;
        sides[1].device = sides[1].study->run->suite;
    } else if (old->suite_count != 1 || new->suite_count != 1) {
        return ts_fail(error, TS_BAD_INPUT, "a run has several devices; name one with --suite");
    }
    int64_t trials = ts_min(old->suites[sides[0].device].cases, new->suites[sides[1].device].cases);
    sides[0].trials = sides[1].trials = ts_min(trials, MOST_TRIALS);
    return true;
}

bool ts_compare_studies(const ts_study *old, const ts_study *new, double min_change,
                        ts_assertion_changes *changes, ts_error *error) {
    errors sides[2] = {{old}, {new}};
    if (!pair_devices(sides, error) || !read_errors(&sides[0], error) ||
        !read_errors(&sides[1], error)) {
        return false;
    }
    json_t *rows[2] = {rows_by_name(old), rows_by_name(new)};
    json_t *names = json_copy(rows[1]);
    json_object_update_missing(names, rows[0]);
    *changes = (ts_assertion_changes){
        0, TS_ZEROS(new->arena, ts_assertion_change, json_object_size(names))};
    /* Each assertion is tested twice: for its errors, and for its failures. */
    double level = FALSE_ALARM / (2.0 * (double)json_object_size(names));
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
        ts_assertion_change *c = &changes->items[changes->count++];
        c->old = assertion_at(old, rows[0], json_object_iter_key(at));
        c->new = assertion_at(new, rows[1], json_object_iter_key(at));
        compare_one(sides, min_change, level, c);
        changes->counts[c->change]++;
    }
    qsort(changes->items, (size_t)changes->count, sizeof *changes->items, compare_changes);
    json_decref(names);
    json_decref(rows[0]);
    json_decref(rows[1]);
    return true;
}
