#include "analysis/assertions/advise.h"

#include "analysis/assertions/suite_limit.h"
#include "analysis/stats/order.h"

/* A tolerance that does not flake is changed only if that makes it this many times tighter. */
#define LEAST_GAIN 2.0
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
    bool one_flakes, one_gains, one_loosens;
} set_outlook;

static set_outlook *outlooks_of(const ts_study *study, const ts_suite_limit *limit) {
    set_outlook *outlooks = TS_ZEROS(study->arena, set_outlook, study->count);
    for (int i = 0; i < study->count; i++) {
        const ts_assertion *a = &study->assertions[i];
        set_outlook *set = &outlooks[limit->numbers.set_of_assertion[i]];
        if (!a->why_no_advice) {
            set->one_flakes |= a->is_flaky;
            set->one_gains |= is_worth_changing(a, &limit->bases[i]);
            set->one_loosens |= gain_of(a, &limit->bases[i]) < 1;
        }
    }
    return outlooks;
}

static void decide(ts_assertion *a, const ts_base *base, set_outlook set, const char *why_no_edit) {
    a->has_advice = why_no_edit ? is_worth_changing(a, base)
                                : set.one_flakes || (set.one_gains && !set.one_loosens);
    if (a->has_advice) {
        a->why_no_edit = why_no_edit;
    } else if (a->is_vacuous) {
        a->why_no_advice = "its number also serves larger errors, so give it one of its own";
    } else {
        a->why_no_advice = a->largest_error == 0 ? "it is exact here" : "it is about right";
    }
}

static void make_edits(ts_study *study, const ts_suite_limit *limit) {
    const ts_numbers *numbers = &limit->numbers;
    const set_outlook *outlooks = outlooks_of(study, limit);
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
                *TS_PUSH(&study->edits, ts_edit) = (ts_edit){
                    numbers->places[number], which == 0 ? a->advice.atol : a->advice.rtol};
            }
        }
    }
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
        make_edits(study, &limit);
        return true;
    }
    study->rate = NAN;
    for (int i = 0; i < study->count; i++) {
        const char **why_not = &study->assertions[i].why_no_advice;
        *why_not = *why_not ? *why_not : "there are too few trials";
    }
    return true;
}
