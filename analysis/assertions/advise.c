#include "analysis/assertions/advise.h"

#include "analysis/assertions/numbers.h"
#include "analysis/assertions/shape.h"
#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"

#include <string.h>

/* No tolerance is scaled further than this past what its first trials needed. A trial that would
 * need more counts against the promise, and its assertion has a heavy tail. */
#define LARGEST_SCALE 8.0
/* A tolerance that does not flake is changed only if that makes it this many times tighter. */
#define LEAST_GAIN 2.0
/* Unless it is asked for, a promise that is weaker than this is not worth a patch. */
#define WEAKEST_RATE 0.1

enum {
    FEWEST_CHOOSERS = 10,
    CHOOSERS_IN = 4 /* one trial in this many */
};

typedef struct candidate {
    ts_choosing choosing;
    bool is_in; /* the promise covers it */
    ts_tolerance base;
} candidate;

typedef struct advising {
    ts_study *study;
    candidate *candidates;
    ts_numbers numbers;
    int64_t *last_choosers; /* of each device */
    ts_buffer *shares;      /* of each device: a double for each of its later trials */
} advising;

static double wanted_rate(const ts_study *study) {
    return isnan(study->request.rate) ? TS_USUAL_SUITE_RATE : study->request.rate;
}

/* The choosers give up some of their quarter, if that is what lets the others support the rate. */
static int64_t last_chooser(const ts_study *study, int device) {
    int64_t trials = study->run->coverage[device].unbroken - 1;
    int64_t spare = trials - ts_wilks_cases(wanted_rate(study), study->request.confidence);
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

static void look_for_tail(ts_assertion *a, const candidate *c, const ts_trial_sample *sample) {
    double size = ts_tail_size(&c->choosing, sample);
    if (size > TS_TAIL_FACTOR && (a->form == TS_FORM_CLOSE || a->metric != TS_UNKNOWN_METRIC)) {
        note_tail(a, sample, size);
    }
}

static const char *why_no_advice(const ts_assertion *a, const candidate *c) {
    const char *draws = ts_import_draws(a);
    if (!is_examined(a)) {
        return a->is_misread                ? "it does not behave as we read it"
               : a->is_broken               ? "it always fails"
               : a->state == TS_STATE_SWEPT ? "its failures are not a matter of one"
                                            : "it is not swept";
    }
    if (a->tail.is_set) {
        return "its errors have a heavy tail";
    }
    if (2 * a->failures > a->trials) {
        return "it fails most trials, which may be a bug";
    }
    if (draws && strcmp(draws, "unseeded") == 0) {
        return "its file draws data on import with no seed, which no trial changes";
    }
    if (c->choosing.count < FEWEST_CHOOSERS / 2) {
        return "too few trials reach it";
    }
    double limit = ts_error_of_metric(a, a->in_use.atol);
    if (!(limit > 0 || a->in_use.rtol > 0) || isinf(limit)) {
        return a->form == TS_FORM_CLOSE ? "it asks for equal values"
                                        : "its metric is not known to be an error";
    }
    return ts_chosen_atol(&c->choosing, 0) > 0 ? NULL : "it is exact here";
}

static void choose_candidates(advising *v) {
    ts_study *study = v->study;
    for (int i = 0; i < study->count; i++) {
        ts_assertion *a = &study->assertions[i];
        candidate *c = &v->candidates[i];
        c->choosing =
            ts_choosing_of(a, v->last_choosers, study->run->manifest->suite_count, study->arena);
        for (int k = 0; is_examined(a) && k < c->choosing.count; k++) {
            look_for_tail(a, c, c->choosing.samples[k]);
        }
        a->why_no_advice = why_no_advice(a, c);
        c->is_in = !a->why_no_advice;
        if (a->tolerance_varies) {
            ts_numbers_forbid(&v->numbers, i, "it differs from trial to trial");
        } else if (a->form > TS_FORM_CLOSE && a->metric == TS_UNKNOWN_METRIC) {
            ts_numbers_forbid(&v->numbers, i, "its metric is not known to be an error");
        }
        const ts_assertion *first = &study->assertions[v->numbers.set_of_assertion[i]];
        if (!c->is_in || (a->form == TS_FORM_LOWER) != (first->form == TS_FORM_LOWER) ||
            (a->form == TS_FORM_LOWER && a->metric != first->metric)) {
            ts_numbers_forbid(&v->numbers, i, "it also serves an assertion that gets no tolerance");
        }
    }
}

static double *base_number(candidate *c, int which) {
    return which == 0 ? &c->base.atol : &c->base.rtol;
}

/* Assertions that share a number all take the largest that any of them needs. */
static void share_bases(advising *v, double *largest) {
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2 * v->study->count; i++) {
            int number = v->numbers.of_assertion[i / 2][i % 2];
            double *base = base_number(&v->candidates[i / 2], i % 2);
            if (number >= 0 && !ts_why_not_edited(&v->numbers, i / 2)) {
                *base = largest[number] = fmax(largest[number], *base);
            }
        }
    }
}

static void choose_bases(advising *v) {
    double *largest = TS_ZEROS(v->study->arena, double, v->numbers.count);
    for (int i = 0; i < v->study->count; i++) {
        candidate *c = &v->candidates[i];
        c->base.rtol = c->is_in ? ts_chosen_rtol(&c->choosing) : 0;
    }
    share_bases(v, largest);
    for (int i = 0; i < v->study->count; i++) {
        candidate *c = &v->candidates[i];
        c->base.atol = c->is_in ? ts_chosen_atol(&c->choosing, c->base.rtol) : 0;
    }
    share_bases(v, largest);
}

/* Only a chooser may take an assertion out of the promise. Taking out those whose tails the later
 * trials happen to show would leave in the others, whose tails are as heavy. */
static bool weigh_trial(void *context, const ts_record *record, ts_error *error) {
    (void)error;
    advising *v = context;
    bool is_chooser = record->index <= v->last_choosers[record->suite];
    double worst = 0;
    for (int i = 0; i < record->result_count; i++) {
        ts_assertion *a = &v->study->assertions[record->results[i].kernel];
        candidate *c = &v->candidates[record->results[i].kernel];
        if (!is_examined(a) || c->choosing.count == 0) {
            continue;
        }
        ts_trial_sample sample = ts_sample_of(a, record, &record->results[i]);
        look_for_tail(a, c, &sample);
        double share = c->is_in ? ts_share_taken(a, &sample, c->base) : 0;
        if (share > LARGEST_SCALE) {
            note_tail(a, &sample, fmax(share, ts_tail_size(&c->choosing, &sample)));
        }
        c->is_in &= !(is_chooser && a->tail.is_set);
        worst = fmax(worst, share);
    }
    if (!is_chooser && ts_is_fair_draw(v->study->run, record)) {
        *TS_PUSH(&v->shares[record->suite], double) = worst;
    }
    return true;
}

/* Returns one device's scale, and weakens the study's promise to what that device supports. */
static double scale_of(ts_study *study, const ts_buffer *buffer) {
    double *shares = TS_ITEMS(buffer, double);
    int64_t count = TS_LENGTH(buffer, double);
    double confidence = study->request.confidence;
    int64_t beyond = 0;
    for (int64_t i = 0; i < count; i++) {
        beyond += shares[i] > LARGEST_SCALE;
    }
    int64_t spare = ts_wilks_spare(count, wanted_rate(study), confidence);
    if (beyond > spare) {
        study->rate =
            fmax(study->rate,
                 count > 0 ? ts_round_up(ts_rate_upper_bound(beyond, count, confidence)) : 1);
        study->tail_trials += beyond;
        int64_t needed = ts_wilks_cases(wanted_rate(study), confidence);
        /* With as many choosers as there are trials now, they would meet those tails. */
        study->trials_needed =
            ts_max(study->trials_needed, beyond > 0 ? CHOOSERS_IN * study->run->coverage[0].held
                                                    : needed + needed / (CHOOSERS_IN - 1) + 1);
    }
    if (beyond > 0 && beyond > spare) {
        return LARGEST_SCALE;
    }
    return count > 0 ? ts_select(shares, count, count - 1 - ts_max(spare, 0)) : 1;
}

static ts_tolerance scaled(const ts_assertion *a, const candidate *c, double scale) {
    double atol = c->base.atol * scale;
    return (ts_tolerance){a->tolerance_varies ? ts_round_up(atol) : ts_limit_for_error(a, atol),
                          ts_round_up(c->base.rtol * scale)};
}

/* How many times as much the tolerance in use allows as the advice. */
static double gain_of(const ts_assertion *a, const candidate *c) {
    if (a->tolerance_varies) {
        return 1 / a->advice.atol;
    }
    return ts_looseness(&c->choosing,
                        (ts_tolerance){ts_error_of_metric(a, a->in_use.atol), a->in_use.rtol},
                        (ts_tolerance){ts_error_of_metric(a, a->advice.atol), a->advice.rtol});
}

static bool is_worth_changing(const ts_assertion *a, const candidate *c) {
    bool may_tighten =
        a->largest_error > 0 && (a->form == TS_FORM_CLOSE || a->metric != TS_UNKNOWN_METRIC);
    return a->is_flaky ||
           ((may_tighten || a->is_vacuous) && gain_of(a, c) >= (a->is_vacuous ? 1 : LEAST_GAIN));
}

static void give_advice(advising *v, int row, double scale) {
    ts_assertion *a = &v->study->assertions[row];
    const candidate *c = &v->candidates[row];
    if (a->why_no_advice) {
        return;
    }
    a->advice = scaled(a, c, scale);
    bool checks_nothing = isnan(a->advice.atol) ||
                          (!a->tolerance_varies && ts_would_be_vacuous(&c->choosing, a->advice));
    if (a->tail.is_set) {
        a->why_no_advice = "its errors have a heavy tail";
    } else if (checks_nothing && !(a->is_vacuous && gain_of(a, c) >= 1)) {
        a->why_no_advice = "a tolerance that keeps the rate would check nothing";
    }
    if (a->why_no_advice) {
        ts_numbers_forbid(&v->numbers, row, "it also serves an assertion that gets no tolerance");
    }
}

/* A set changes if one of its assertions flakes; or if one gains, and none is made looser. */
static bool *sets_that_change(const advising *v) {
    const ts_study *study = v->study;
    bool *changes = TS_ZEROS(study->arena, bool, study->count);
    for (int pass = 0; pass < 3; pass++) {
        for (int i = 0; i < study->count; i++) {
            const ts_assertion *a = &study->assertions[i];
            bool *changed = &changes[v->numbers.set_of_assertion[i]];
            if (!a->why_no_advice && !ts_why_not_edited(&v->numbers, i)) {
                *changed = pass == 0   ? *changed || is_worth_changing(a, &v->candidates[i])
                           : pass == 1 ? *changed && gain_of(a, &v->candidates[i]) >= 1
                                       : *changed || a->is_flaky;
            }
        }
    }
    return changes;
}

static void make_edits(advising *v) {
    ts_study *study = v->study;
    const bool *changes = sets_that_change(v);
    bool *is_edited = TS_ZEROS(study->arena, bool, v->numbers.count);
    for (int i = 0; i < study->count; i++) {
        ts_assertion *a = &study->assertions[i];
        if (a->why_no_advice) {
            continue;
        }
        a->why_no_edit = ts_why_not_edited(&v->numbers, i);
        a->has_advice = a->why_no_edit ? is_worth_changing(a, &v->candidates[i])
                                       : changes[v->numbers.set_of_assertion[i]];
        if (!a->has_advice) {
            a->why_no_advice = a->largest_error == 0 ? "it is exact here" : "it is about right";
            a->why_no_edit = NULL;
        }
        for (int which = 0; which < 2 && a->has_advice && !a->why_no_edit; which++) {
            int number = v->numbers.of_assertion[i][which];
            if (number >= 0 && !is_edited[number]) {
                is_edited[number] = true;
                *TS_PUSH(&study->edits, ts_edit) = (ts_edit){
                    v->numbers.places[number], which == 0 ? a->advice.atol : a->advice.rtol};
            }
        }
    }
}

static void conclude(advising *v) {
    ts_study *study = v->study;
    double scale = 1;
    study->rate = wanted_rate(study);
    for (int device = 0; device < study->run->manifest->suite_count; device++) {
        scale = ts_run_file_selects(study->run, device)
                    ? fmax(scale, scale_of(study, &v->shares[device]))
                    : scale;
    }
    if (study->rate > (isnan(study->request.rate) ? WEAKEST_RATE : study->request.rate)) {
        study->rate = NAN;
        for (int i = 0; i < study->count; i++) {
            const char **why_not = &study->assertions[i].why_no_advice;
            *why_not = *why_not ? *why_not : "there are too few trials";
        }
        return;
    }
    for (int i = 0; i < study->count; i++) {
        give_advice(v, i, scale * study->request.headroom);
    }
    make_edits(v);
}

bool ts_study_advise(ts_study *study, ts_study_request request, ts_error *error) {
    int devices = study->run->manifest->suite_count;
    study->request = request;
    advising v = {study, TS_ZEROS(study->arena, candidate, study->count), ts_numbers_find(study),
                  TS_TAKE(study->arena, int64_t, devices),
                  TS_ZEROS(study->arena, ts_buffer, devices)};
    for (int device = 0; device < devices; device++) {
        v.last_choosers[device] = last_chooser(study, device);
    }
    choose_candidates(&v);
    choose_bases(&v);
    unsigned parts = TS_PART_ERRORS | TS_PART_HULLS | TS_PART_MAGNITUDES;
    bool fine = ts_run_file_walk(study->run, parts, weigh_trial, &v, error);
    if (fine) {
        conclude(&v);
    }
    for (int device = 0; device < devices; device++) {
        ts_buffer_free(&v.shares[device]);
    }
    return fine;
}
