#include "analysis/assertions/shape.h"

#include "analysis/assertions/observe.h"
#include "analysis/stats/order.h"
#include "analysis/tolerance/choose.h"

/* An element may cancel to nearly nothing, so rtol alone never serves. atol is at least what rtol
 * allows on an element of this share of the mean size. */
#define SMALL_ELEMENT 0.125
/* Past this, an rtol checks too little to be worth choosing. */
#define LARGEST_RTOL 0.1
/* An rtol that adds less than this share to the atol, on the largest value, adds nothing. */
#define IDLE_SHARE 0.01

enum {
    /* A test rounds |a - b|, rtol * |b|, its sum with atol, and the two numbers themselves. */
    TEST_ROUNDINGS = 4,
    COST_TRIALS = 8
};

/* A similarity near 1 is only known to the spacing of its own dtype. */
static double least_error(const ts_assertion *assertion) {
    return assertion->metric == TS_SIMILARITY_METRIC ? ts_epsilon_of(assertion->precision) : 0;
}

/* An output that is mostly exact is still off by one rounding now and then. */
static ts_usual_error usual_error_on(const ts_choosing *choosing, int device) {
    double errors[TS_KEPT_TRIALS + 1];
    double sizes[TS_KEPT_TRIALS + 1];
    double ratios[TS_KEPT_TRIALS + 1];
    int count = 0;
    int sized = 0;
    for (int i = 0; i < choosing->count && count <= TS_KEPT_TRIALS; i++) {
        const ts_trial_sample *sample = choosing->samples[i];
        if (sample->device == device && !isnan(sample->error)) {
            errors[count++] = sample->error;
            sizes[sized] = sample->max_ref;
            ratios[sized] = sample->error / sample->max_ref;
            sized += sample->max_ref > 0;
        }
    }
    if (count == 0) {
        return (ts_usual_error){NAN, NAN};
    }
    double epsilon = ts_epsilon_of(choosing->assertion->precision);
    double rounding =
        fmax(epsilon * ts_quantile(sizes, sized, 0.5), least_error(choosing->assertion));
    return (ts_usual_error){fmax(ts_quantile(errors, count, 0.5), rounding),
                            fmax(ts_quantile(ratios, sized, 0.5), epsilon)};
}

ts_choosing ts_choosing_of(const ts_assertion *assertion, const int64_t *last_choosers, int devices,
                           ts_arena *arena) {
    int64_t kept = TS_LENGTH(&assertion->kept, ts_trial_sample);
    ts_choosing choosing = {assertion, 0, TS_TAKE(arena, const ts_trial_sample *, kept),
                            TS_TAKE(arena, ts_usual_error, devices)};
    for (int64_t i = 0; i < kept; i++) {
        const ts_trial_sample *sample = &TS_ITEMS(&assertion->kept, ts_trial_sample)[i];
        if (sample->trial <= last_choosers[sample->device]) {
            choosing.samples[choosing.count++] = sample;
        }
    }
    for (int device = 0; device < devices; device++) {
        choosing.usual[device] = usual_error_on(&choosing, device);
        choosing.least_atol = fmax(choosing.least_atol, choosing.usual[device].absolute);
    }
    return choosing;
}

double ts_tail_size(const ts_choosing *choosing, const ts_trial_sample *sample) {
    ts_usual_error usual = choosing->usual[sample->device];
    if (isinf(sample->error)) {
        return INFINITY;
    }
    if (!(usual.absolute > 0)) {
        return usual.absolute == 0 && sample->share > 1 ? INFINITY : 0;
    }
    /* A metric has no expected values, and fmin passes over the NAN. */
    return fmin(sample->error / usual.absolute, sample->error / sample->max_ref / usual.relative);
}

static double mean_size(const ts_choosing *choosing) {
    double sum = 0;
    for (int i = 0; i < choosing->count; i++) {
        sum += choosing->samples[i]->mean_ref;
    }
    return sum / choosing->count;
}

double ts_chosen_atol(const ts_choosing *choosing, double rtol) {
    const ts_assertion *a = choosing->assertion;
    double atol = 0;
    for (int i = 0; i < choosing->count; i++) {
        const ts_trial_sample *sample = choosing->samples[i];
        bool has_hull = a->form == TS_FORM_CLOSE;
        atol = fmax(atol, a->tolerance_varies ? sample->share
                          : has_hull          ? ts_hull_atol(sample->hull, sample->hull_size, rtol)
                                              : sample->error);
    }
    if (a->tolerance_varies) {
        return atol;
    }
    /* In f16 the test's own arithmetic would round a smaller atol to nothing. */
    double least = a->precision == TS_F16 ? 0x1p-23 : 0;
    return fmax(fmax(atol, least),
                rtol > 0 ? SMALL_ELEMENT * rtol * mean_size(choosing) : choosing->least_atol);
}

/* The mean log of the allowance. */
static double cost_of(const ts_choosing *choosing, ts_tolerance tolerance) {
    if (choosing->assertion->form != TS_FORM_CLOSE) {
        return log(tolerance.atol);
    }
    ts_rule rule = {.kind = TS_RULE_ALLCLOSE, .atol = tolerance.atol, .rtol = tolerance.rtol};
    int count = (int)ts_min(choosing->count, COST_TRIALS);
    double cost = 0;
    for (int i = 0; i < count; i++) {
        cost +=
            ts_tolerance_cost(&rule, choosing->samples[i]->mean_ref, choosing->samples[i]->max_ref);
    }
    return cost / (count * TS_COST_TERMS);
}

bool ts_is_rtol_idle(const ts_choosing *choosing, ts_tolerance tolerance) {
    double largest = 0;
    for (int i = 0; i < choosing->count; i++) {
        largest = fmax(largest, choosing->samples[i]->max_ref);
    }
    return tolerance.rtol * largest <= IDLE_SHARE * tolerance.atol;
}

double ts_chosen_rtol(const ts_choosing *choosing) {
    const ts_assertion *a = choosing->assertion;
    if (a->form != TS_FORM_CLOSE || a->tolerance_varies || a->in_use.rtol == 0) {
        return 0;
    }
    /* Another device may round any element the other way. */
    double least = ts_epsilon_of(a->precision);
    double best = least;
    double least_cost = INFINITY;
    for (int step = 0; ldexp(least, step) <= LARGEST_RTOL; step++) {
        double rtol = ldexp(least, step);
        double cost = cost_of(choosing, (ts_tolerance){ts_chosen_atol(choosing, rtol), rtol});
        best = cost < least_cost ? rtol : best;
        least_cost = fmin(cost, least_cost);
    }
    return ts_is_rtol_idle(choosing, (ts_tolerance){ts_chosen_atol(choosing, best), best}) ? 0
                                                                                           : best;
}

double ts_share_taken(const ts_assertion *a, const ts_trial_sample *sample,
                      ts_tolerance tolerance) {
    double share =
        a->tolerance_varies ? sample->share / tolerance.atol
        : a->form == TS_FORM_CLOSE && isfinite(sample->error)
            ? ts_hull_share(sample->hull, sample->hull_size, tolerance.atol, tolerance.rtol)
            : sample->error / tolerance.atol;
    /* Even f64 needs some room, since a test with a strict < fails on a tie. */
    return share * (1 + TEST_ROUNDINGS * fmax(ts_epsilon_of(a->precision), 1e-9));
}

double ts_looseness(const ts_choosing *choosing, ts_tolerance first, ts_tolerance second) {
    return exp(cost_of(choosing, first) - cost_of(choosing, second));
}

bool ts_would_be_vacuous(const ts_choosing *choosing, ts_tolerance tolerance) {
    int passed = 0;
    for (int i = 0; i < choosing->count; i++) {
        passed += ts_wrong_kernels_passing(choosing->assertion, choosing->samples[i], tolerance) >
                  TS_EXPECTS_ZERO;
    }
    return 2 * passed > choosing->count;
}
