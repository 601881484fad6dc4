#include "analysis/assertions/suite_limit.h"

#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"

#include <string.h>

/* No tolerance is scaled further than this past what its first trials needed. A trial that would
 * need more counts against the promise, and its assertion has a heavy tail. */
#define LARGEST_SCALE 8.0
/* A vacuous call gets a number of its own if a shared one would be this many times looser. Half of
 * that is enough if the shared one might leave it vacuous. */
#define SHARING_COST 4.0

enum {
    FEWEST_CHOOSERS = 10,
    CHOOSERS_IN = 4 /* one trial in this many */
};

static const char unknown_metric[] = "its metric is not known to be an error";
const char ts_heavy_tail_reason[] = "its errors have a heavy tail";
const char ts_shared_reason[] = "it also serves an assertion that gets no tolerance";

typedef struct limiting {
    ts_study *study;
    ts_base *bases;
    ts_numbers numbers;
    int64_t *last_choosers; /* of each device */
    ts_buffer *shares;      /* of each device: a double for each of its later trials */
} limiting;

/* The choosers give up some of their quarter, if that is what lets the others support the rate. */
static int64_t last_chooser(const ts_study *study, int device) {
    int64_t trials = study->run->coverage[device].unbroken - 1;
    int64_t spare = trials - ts_wilks_cases(ts_wanted_suite_rate(study), study->request.confidence);
    int64_t quarter = ts_max(trials / CHOOSERS_IN, FEWEST_CHOOSERS);
    return spare >= 2 * (int64_t)FEWEST_CHOOSERS ? ts_min(quarter, spare) : quarter;
}

static bool is_examined(const ts_assertion *a) {
    return ts_has_tolerance(a) && a->state == TS_STATE_SWEPT && !a->is_broken && !a->is_misread;
}

static void note_tail(ts_assertion *a, const ts_trial_sample *sample, double size) {
    if (!a->tail.is_set || size > a->tail.size) {
        a->tail = (ts_trial_example){true, sample->device, sample->trial, size};
    }
}

static void look_for_tail(ts_assertion *a, const ts_base *base, const ts_trial_sample *sample) {
    double size = ts_tail_size(&base->choosing, sample);
    if (size > TS_TAIL_FACTOR && ts_measures_error(a)) {
        note_tail(a, sample, size);
    }
}

static const char *why_not_examined(const ts_assertion *a) {
    if (a->state != TS_STATE_SWEPT) {
        return "it is not swept";
    }
    static const char *const without_tolerance[] = {
        [TS_FORM_TEST] = "it crashes or hangs",
        [TS_FORM_OTHER] = "we cannot read it as a comparison with a tolerance",
        [TS_FORM_EXACT] = "it compares integers"};
    if (!ts_has_tolerance(a)) {
        return without_tolerance[a->form];
    }
    return a->is_broken ? "it always fails" : "it does not behave as we read it";
}

static const char *why_not_covered(const ts_assertion *a, const ts_base *base) {
    const char *draws = ts_import_draws(a);
    if (!is_examined(a)) {
        return why_not_examined(a);
    }
    if (a->tail.is_set) {
        return ts_heavy_tail_reason;
    }
    if (draws && strcmp(draws, "unseeded") == 0) {
        return "its file draws data on import with no seed, which no trial changes";
    }
    if (base->choosing.count < FEWEST_CHOOSERS / 2) {
        return "too few trials reach it";
    }
    double limit = ts_error_of_metric(a, a->in_use.atol);
    if (!(limit > 0 || a->in_use.rtol > 0) || isinf(limit)) {
        return a->form == TS_FORM_CLOSE ? "it asks for equal values" : unknown_metric;
    }
    return ts_chosen_atol(&base->choosing, 0) > 0 ? NULL : "it is exact here";
}

static bool have_same_units(const ts_assertion *a, const ts_assertion *b) {
    bool is_lower = a->form == TS_FORM_LOWER;
    return is_lower == (b->form == TS_FORM_LOWER) && (!is_lower || a->metric == b->metric);
}

/* It would still pass if its number grew, and no trial says how far that could shrink. */
static bool is_passing_constant(const ts_assertion *a) {
    return a->form == TS_FORM_CLOSE && a->state == TS_STATE_CONSTANT && !a->failure.is_set;
}

static const char *why_not_edited(const ts_assertion *a, const ts_assertion *first_of_set) {
    if (a->tolerance_varies) {
        return "it differs from trial to trial";
    }
    if (!ts_measures_error(a) && ts_has_tolerance(a)) {
        return unknown_metric;
    }
    bool is_left_out = a->why_no_advice && !is_passing_constant(a);
    return is_left_out || !have_same_units(a, first_of_set) ? ts_shared_reason : NULL;
}

static void choose_assertions(limiting *v) {
    ts_study *study = v->study;
    int devices = study->run->manifest->suite_count;
    for (int i = 0; i < study->count; i++) {
        ts_assertion *a = &study->assertions[i];
        ts_base *base = &v->bases[i];
        base->choosing = ts_choosing_of(a, v->last_choosers, devices, study->arena);
        for (int k = 0; is_examined(a) && k < base->choosing.count; k++) {
            look_for_tail(a, base, base->choosing.samples[k]);
        }
        a->why_no_advice = why_not_covered(a, base);
        base->is_covered = !a->why_no_advice;
        base->own_rtol = base->is_covered ? ts_chosen_rtol(&base->choosing) : 0;
        a->keeps_rtol =
            base->is_covered && base->own_rtol == 0 && a->places[1].why_not &&
            !a->tolerance_varies &&
            ts_is_rtol_idle(&base->choosing,
                            (ts_tolerance){ts_chosen_atol(&base->choosing, 0), a->in_use.rtol});
    }
}

static void choose_numbers(limiting *v) {
    v->numbers = ts_numbers_find(v->study);
    for (int i = 0; i < v->study->count; i++) {
        const ts_assertion *a = &v->study->assertions[i];
        int set = v->numbers.set_of_assertion[i];
        ts_numbers_forbid(&v->numbers, i, why_not_edited(a, &v->study->assertions[set]));
        if (is_passing_constant(a)) {
            v->numbers.why_not_lowered[set] = ts_shared_reason;
        }
    }
}

static double *base_number(ts_base *base, int which) {
    return which == 0 ? &base->tolerance.atol : &base->tolerance.rtol;
}

/* Assertions that share a number all take the largest that any of them needs. */
static void share_bases(limiting *v, double *largest) {
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2 * v->study->count; i++) {
            int number = v->numbers.of_assertion[i / 2][i % 2];
            double *value = base_number(&v->bases[i / 2], i % 2);
            if (number >= 0 && !ts_why_not_edited(&v->numbers, i / 2)) {
                *value = largest[number] = fmax(largest[number], *value);
            }
        }
    }
}

static void choose_bases(limiting *v) {
    choose_numbers(v);
    double *largest = TS_ZEROS(v->study->arena, double, v->numbers.count);
    for (int i = 0; i < v->study->count; i++) {
        v->bases[i].tolerance = (ts_tolerance){0, v->bases[i].own_rtol};
    }
    share_bases(v, largest);
    for (int i = 0; i < v->study->count; i++) {
        ts_base *base = &v->bases[i];
        base->tolerance.atol =
            base->is_covered ? ts_chosen_atol(&base->choosing, base->tolerance.rtol) : 0;
    }
    share_bases(v, largest);
}

/* Each leaver's call gets numbers of its own, which all the assertions through that call take. */
static void set_at_calls(limiting *v, const bool *leaves) {
    ts_study *study = v->study;
    json_t *calls = json_object();
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2 * study->count; i++) {
            ts_assertion *a = &study->assertions[i / 2];
            if (!a->calls[i % 2].file) {
                continue;
            }
            const char *key =
                ts_arena_format(study->arena, "%s %s", ts_place_key(&a->calls[i % 2], study->arena),
                                ts_place_key(&a->places[i % 2], study->arena));
            if (leaves[i / 2]) {
                json_object_set_new_nocheck(calls, key, json_null());
            }
            a->is_set_at_call[i % 2] = json_object_get(calls, key) != NULL;
        }
    }
    json_decref(calls);
    choose_bases(v);
}

static bool gains_by_leaving(const limiting *v, int row, ts_tolerance shared, bool was_editable) {
    const ts_base *base = &v->bases[row];
    bool is_editable = !ts_why_not_edited(&v->numbers, row);
    double cost = ts_looseness(&base->choosing, shared, base->tolerance);
    ts_tolerance widest = {shared.atol * LARGEST_SCALE, shared.rtol * LARGEST_SCALE};
    return (is_editable && (!was_editable || cost >= SHARING_COST)) ||
           (cost >= SHARING_COST / 2 && ts_would_be_vacuous(&base->choosing, widest));
}

/* A loss and its far smaller gradients often share one atol, and no value of it checks both. This
 * tries the calls that are vacuous, or nearly so, with numbers of their own, and keeps those that
 * gain. It asks only the choosers, since the bases must not depend on the trials that scale them.
 */
static void part_vacuous_calls(limiting *v) {
    ts_study *study = v->study;
    bool *leaves = TS_TAKE(study->arena, bool, study->count);
    ts_tolerance *shared = TS_TAKE(study->arena, ts_tolerance, study->count);
    ts_numbers before = v->numbers;
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *a = &study->assertions[i];
        shared[i] = v->bases[i].tolerance;
        ts_tolerance doubled = {2 * a->in_use.atol, 2 * a->in_use.rtol};
        leaves[i] =
            v->bases[i].is_covered && !a->tolerance_varies &&
            (a->is_vacuous_as_written || ts_would_be_vacuous(&v->bases[i].choosing, doubled));
    }
    set_at_calls(v, leaves);
    for (int i = 0; i < study->count; i++) {
        leaves[i] = leaves[i] && gains_by_leaving(v, i, shared[i], !ts_why_not_edited(&before, i));
    }
    set_at_calls(v, leaves);
}

/* Only a chooser may take an assertion out of the promise. Taking out those whose tails the later
 * trials happen to show would leave in the others, whose tails are as heavy. */
static bool weigh_trial(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    limiting *v = context;
    bool is_chooser = record->index <= v->last_choosers[record->suite];
    double worst = 0;
    for (int i = 0; i < record->result_count; i++) {
        ts_assertion *a = &v->study->assertions[record->results[i].kernel];
        ts_base *base = &v->bases[record->results[i].kernel];
        if (!is_examined(a) || base->choosing.count == 0) {
            continue;
        }
        ts_trial_sample sample = ts_sample_of(a, record, &record->results[i]);
        look_for_tail(a, base, &sample);
        double share = base->is_covered ? ts_share_taken(a, &sample, base->tolerance) : 0;
        if (share > LARGEST_SCALE) {
            note_tail(a, &sample, fmax(share, ts_tail_size(&base->choosing, &sample)));
        }
        base->is_covered &= !(is_chooser && a->tail.is_set);
        worst = fmax(worst, share);
    }
    if (!is_chooser && ts_is_fair_draw(v->study->run, record)) {
        *TS_PUSH(&v->shares[record->suite], double) = worst;
    }
    return true;
}

/* What to ask for, so that the choosers take a quarter and the rest support the rate. */
static int64_t trials_for_rate(const ts_study *study) {
    int64_t needed = ts_wilks_cases(ts_wanted_suite_rate(study), study->request.confidence);
    return needed + needed / (CHOOSERS_IN - 1) + 1;
}

/* Returns one device's scale, and weakens the study's promise to what that device supports. The
 * limit is either Wilks' order statistic or the fixed LARGEST_SCALE, with Clopper and Pearson's
 * bound on its rate. Whatever the true rate at that scale is, only one of the two can be wrong, so
 * choosing between them by the data costs no confidence. */
static double scale_of(ts_study *study, const ts_buffer *buffer) {
    double *shares = TS_ITEMS(buffer, double);
    int64_t count = TS_LENGTH(buffer, double);
    double confidence = study->request.confidence;
    int64_t beyond = 0;
    for (int64_t i = 0; i < count; i++) {
        beyond += shares[i] > LARGEST_SCALE;
    }
    int64_t spare = ts_wilks_spare(count, ts_wanted_suite_rate(study), confidence);
    if (beyond <= spare) {
        return ts_select(shares, count, count - 1 - spare);
    }
    study->rate = fmax(study->rate,
                       count > 0 ? ts_round_up(ts_rate_upper_bound(beyond, count, confidence)) : 1);
    study->tail_trials += beyond;
    /* With as many choosers as there are trials now, they would meet those tails. */
    int64_t for_tails = beyond > 0 ? CHOOSERS_IN * (study->trials + 1) : 0;
    study->trials_needed = ts_max(trials_for_rate(study), ts_max(study->trials_needed, for_tails));
    return beyond > 0 || count == 0 ? LARGEST_SCALE : ts_select(shares, count, count - 1);
}

bool ts_find_suite_limit(ts_study *study, ts_suite_limit *limit, ts_error *error) {
    int devices = study->run->manifest->suite_count;
    limiting v = {study,
                  TS_ZEROS(study->arena, ts_base, study->count),
                  {0},
                  TS_TAKE(study->arena, int64_t, devices),
                  TS_ZEROS(study->arena, ts_buffer, devices)};
    for (int device = 0; device < devices; device++) {
        v.last_choosers[device] = last_chooser(study, device);
    }
    choose_assertions(&v);
    choose_bases(&v);
    part_vacuous_calls(&v);
    unsigned parts = TS_PART_ERRORS | TS_PART_HULLS | TS_PART_MAGNITUDES;
    bool fine = ts_run_file_walk(study->run, parts, weigh_trial, &v, error);
    *limit = (ts_suite_limit){v.numbers, v.bases, 1};
    study->rate = ts_wanted_suite_rate(study);
    for (int device = 0; device < devices; device++) {
        if (ts_run_file_selects(study->run, device)) {
            limit->scale = fmax(limit->scale, scale_of(study, &v.shares[device]));
        }
        ts_buffer_free(&v.shares[device]);
    }
    return fine;
}
