#include "analysis/assertions/advise.h"

#include "analysis/assertions/suite_limit.h"
#include "analysis/stats/order.h"

/* A tolerance that does not flake is changed only if that makes it this many times tighter. Two
 * calibrations of one suite can differ by a factor of two. */
#define LEAST_GAIN 3.0
/* Where nothing flakes, a number stays as it is if that gives it this share of the headroom. */
#define ENOUGH_HEADROOM 0.75
/* Unless it is asked for, a promise that is weaker than this is not worth a patch. */
#define WEAKEST_RATE 0.1
/* When most trials fail, a bug would be the usual error and no tail. So such an assertion is
 * widened only if some trials pass, and by no more than a tail's factor. */
#define MOST_FAILING 0.9

/* How many times as much the tolerance in use allows as the advice. */
static double gain_of(const ts_assertion *a, const ts_base *base) {
    if (a->tolerance_varies) {
        return 1 / a->advice.atol;
    }
    return ts_looseness(&base->choosing,
                        (ts_tolerance){ts_error_of_metric(a, a->in_use.atol), a->in_use.rtol},
                        (ts_tolerance){ts_error_of_metric(a, a->advice.atol), a->advice.rtol});
}

static bool is_worth_changing(const ts_assertion *a, const ts_base *base) {
    if (a->is_flaky || a->is_vacuous) {
        return a->is_flaky || gain_of(a, base) > 1;
    }
    return a->largest_error > 0 && ts_measures_error(a) && gain_of(a, base) >= LEAST_GAIN;
}

static bool may_hide_a_bug(const ts_assertion *a) {
    double failing = (double)a->failures / (double)a->trials;
    return failing >= MOST_FAILING || (failing > 0.5 && a->largest_share > TS_TAIL_FACTOR);
}

static const char *why_not_advised(const ts_assertion *a, const ts_base *base) {
    if (a->tail.is_set) {
        return ts_heavy_tail_reason;
    }
    if (may_hide_a_bug(a)) {
        return "it fails most trials, which may be a bug";
    }
    bool gets_worse = a->stays_vacuous && !(a->is_vacuous && gain_of(a, base) >= 1);
    return isnan(a->advice.atol) || gets_worse
               ? "a tolerance that keeps the rate would check nothing"
               : NULL;
}

static void scale_bases(ts_study *study, ts_suite_limit *limit) {
    double scale = limit->scale * study->request.headroom;
    for (int i = 0; i < study->count; i++) {
        ts_assertion *a = &study->assertions[i];
        const ts_base *base = &limit->bases[i];
        if (a->why_no_advice) {
            continue;
        }
        double atol = base->tolerance.atol * scale;
        a->advice.atol = a->tolerance_varies ? ts_round_up(atol) : ts_limit_for_error(a, atol);
        a->advice.rtol = ts_round_up(base->tolerance.rtol * scale);
        a->stays_vacuous = !a->tolerance_varies && ts_would_be_vacuous(&base->choosing, a->advice);
        a->why_no_advice = why_not_advised(a, base);
        ts_numbers_forbid(&limit->numbers, i, a->why_no_advice ? ts_shared_reason : NULL);
    }
}

/* Of the assertions that share their numbers. */
typedef struct set_outlook {
    bool one_flakes, one_gains, one_loosens, one_needs_rtol;
} set_outlook;

static set_outlook outlook_of(const ts_assertion *a, const ts_base *base) {
    bool is_idle = a->advice.rtol <= a->in_use.rtol && base->tolerance.rtol == 0 &&
                   ts_is_rtol_idle(&base->choosing, (ts_tolerance){a->advice.atol, a->in_use.rtol});
    return (set_outlook){a->is_flaky, is_worth_changing(a, base), gain_of(a, base) < 1, !is_idle};
}

static set_outlook *outlooks_of(const ts_study *study, const ts_suite_limit *limit) {
    set_outlook *outlooks = TS_ZEROS(study->arena, set_outlook, study->count);
    for (int i = 0; i < study->count; i++) {
        set_outlook *set = &outlooks[limit->numbers.set_of_assertion[i]];
        if (!study->assertions[i].why_no_advice) {
            set_outlook one = outlook_of(&study->assertions[i], &limit->bases[i]);
            set->one_flakes |= one.one_flakes;
            set->one_gains |= one.one_gains;
            set->one_loosens |= one.one_loosens;
            set->one_needs_rtol |= one.one_needs_rtol;
        }
    }
    return outlooks;
}

static double *number_of(ts_tolerance *tolerance, int which) {
    return which == 0 ? &tolerance->atol : &tolerance->rtol;
}

/* Nothing here goes below the scaled base, so the promise stands. Unless something flakes, a number
 * is not raised for the last of its headroom. An rtol that adds nothing stays as it is, too. */
static void spare_numbers(ts_study *study, const ts_suite_limit *limit) {
    const set_outlook *outlooks = outlooks_of(study, limit);
    double least_scale = limit->scale * fmax(ENOUGH_HEADROOM * study->request.headroom, 1);
    for (int i = 0; i < study->count; i++) {
        ts_assertion *a = &study->assertions[i];
        if (a->why_no_advice || a->form != TS_FORM_CLOSE || a->tolerance_varies) {
            continue;
        }
        set_outlook set = ts_why_not_edited(&limit->numbers, i)
                              ? outlook_of(a, &limit->bases[i])
                              : outlooks[limit->numbers.set_of_assertion[i]];
        for (int which = 0; which < 2 && !set.one_flakes; which++) {
            double in_use = *number_of(&a->in_use, which);
            if (in_use >= least_scale * *number_of(&limit->bases[i].tolerance, which)) {
                *number_of(&a->advice, which) = fmin(*number_of(&a->advice, which), in_use);
            }
        }
        a->advice.rtol = set.one_needs_rtol && !a->keeps_rtol ? a->advice.rtol : a->in_use.rtol;
    }
}

/* For each assertion, the largest advice of those that share its numbers. A set that may not be
 * lowered takes the largest numbers in use, too. */
static ts_tolerance *shared_advice(ts_study *study, const ts_numbers *numbers) {
    double *largest = TS_ZEROS(study->arena, double, numbers->count);
    ts_tolerance *shared = TS_TAKE(study->arena, ts_tolerance, study->count);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2 * study->count; i++) {
            ts_assertion *a = &study->assertions[i / 2];
            double value = *number_of(a->why_no_advice ? &a->in_use : &a->advice, i % 2);
            if (numbers->why_not_lowered[numbers->set_of_assertion[i / 2]]) {
                value = fmax(value, *number_of(&a->in_use, i % 2));
            }
            int number = numbers->of_assertion[i / 2][i % 2];
            if (number >= 0) {
                value = largest[number] = fmax(largest[number], value);
            }
            *number_of(&shared[i / 2], i % 2) = value;
        }
    }
    return shared;
}

/* A flaky assertion may raise a number that constants share, unless that leaves any vacuous. */
static void settle_numbers(ts_study *study, ts_suite_limit *limit) {
    ts_numbers *numbers = &limit->numbers;
    const set_outlook *outlooks = outlooks_of(study, limit);
    const ts_tolerance *shared = shared_advice(study, numbers);
    for (int i = 0; i < study->count; i++) {
        int set = numbers->set_of_assertion[i];
        if (numbers->why_not_lowered[set] &&
            (!outlooks[set].one_flakes ||
             ts_would_be_vacuous(&limit->bases[i].choosing, shared[i]))) {
            ts_numbers_forbid(numbers, i, numbers->why_not_lowered[set]);
        }
    }
    for (int i = 0; i < study->count; i++) {
        int set = numbers->set_of_assertion[i];
        numbers->why_not_lowered[set] = NULL;
        study->assertions[i].advice =
            numbers->why_not[set] ? study->assertions[i].advice : shared[i];
    }
}

static bool is_worth_patching(set_outlook set) {
    return set.one_flakes || (set.one_gains && !set.one_loosens);
}

/* A call that is not patched after all still takes the number that it was to leave. */
static void hold_left_numbers(const ts_study *study, ts_numbers *numbers,
                              const set_outlook *outlooks) {
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int i = 0; i < 2 * study->count; i++) {
            int left = numbers->left_sets[i / 2][i % 2];
            bool is_patched = !ts_why_not_edited(numbers, i / 2) &&
                              is_worth_patching(outlooks[numbers->set_of_assertion[i / 2]]);
            if (left >= 0 && !is_patched && !numbers->why_not[left]) {
                numbers->why_not[left] = "it also serves a call that needs a number of its own";
                has_changed = true;
            }
        }
    }
}

static void decide(ts_assertion *a, const ts_base *base, set_outlook set, const char *why_no_edit) {
    a->gain = gain_of(a, base);
    a->has_advice = why_no_edit ? is_worth_changing(a, base) : is_worth_patching(set);
    if (a->has_advice) {
        a->why_no_edit = why_no_edit;
    } else if (a->is_vacuous) {
        a->why_no_advice = "its number also serves larger errors, so give it one of its own";
    } else {
        a->why_no_advice = a->largest_error == 0 ? "it is exact here" : "it is about right";
    }
}

static void make_edits(ts_study *study, ts_suite_limit *limit) {
    ts_numbers *numbers = &limit->numbers;
    const set_outlook *outlooks = outlooks_of(study, limit);
    hold_left_numbers(study, numbers, outlooks);
    bool *is_edited = TS_ZEROS(study->arena, bool, numbers->count);
    for (int i = 0; i < study->count; i++) {
        ts_assertion *a = &study->assertions[i];
        if (!a->why_no_advice) {
            decide(a, &limit->bases[i], outlooks[numbers->set_of_assertion[i]],
                   ts_why_not_edited(numbers, i));
        }
        for (int which = 0; which < 2 && a->has_advice && !a->why_no_edit; which++) {
            int number = numbers->of_assertion[i][which];
            if (number >= 0 && !is_edited[number]) {
                is_edited[number] = true;
                *TS_PUSH(&study->edits, ts_edit) =
                    (ts_edit){numbers->places[number], *number_of(&a->advice, which)};
            }
        }
    }
}

static double least_headroom(const ts_study *study, const ts_suite_limit *limit) {
    double least = INFINITY;
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *a = &study->assertions[i];
        ts_tolerance base = limit->bases[i].tolerance;
        if (a->has_advice && a->form == TS_FORM_CLOSE) { /* fmin passes over 0 / 0 */
            least = fmin(least, fmin(a->advice.atol / base.atol, a->advice.rtol / base.rtol) /
                                    limit->scale);
        }
    }
    bool is_whole = least >= study->request.headroom * (1 - 1e-9);
    return is_whole ? study->request.headroom : floor(10 * least) / 10;
}

bool ts_study_advise(ts_study *study, ts_study_request request, ts_error *error) {
    study->request = request;
    ts_suite_limit limit;
    if (!ts_find_suite_limit(study, &limit, error)) {
        return false;
    }
    study->supported_rate = study->rate;
    if (study->rate <= (isnan(request.rate) ? WEAKEST_RATE : request.rate)) {
        scale_bases(study, &limit);
        spare_numbers(study, &limit);
        settle_numbers(study, &limit);
        make_edits(study, &limit);
        study->headroom = least_headroom(study, &limit);
        return true;
    }
    study->rate = NAN;
    for (int i = 0; i < study->count; i++) {
        const char **why_not = &study->assertions[i].why_no_advice;
        *why_not = *why_not ? *why_not : "there are too few trials";
    }
    return true;
}
