#include "analysis/assertions/shape.h"

#include "analysis/assertions/observe.h"
#include "analysis/stats/order.h"
#include "analysis/tolerance/choose.h"

/* An element may cancel to nearly nothing, so rtol alone never serves. atol is at least what rtol
 * allows on an element of this share of the mean size. */
#define SMALL_ELEMENT 0.125
/* Past this, an rtol checks too little to be worth choosing. */
#define LARGEST_RTOL 0.1

enum {
    /* A test rounds |a - b|, rtol * |b|, its sum with atol, and the two numbers themselves. */
    TEST_ROUNDINGS = 4,
    COST_TRIALS = 8
};

static double median_of(const ts_choosing *choosing, size_t offset, bool is_relative,
                        ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    double *values = TS_TAKE(arena, double, choosing->count);
    int count = 0;
    for (int i = 0; i < choosing->count; i++) {
        const ts_trial_sample *sample = choosing->samples[i];
        values[count] =
            *(const double *)((const char *)sample + offset) / (is_relative ? sample->max_ref : 1);
        count += !isnan(values[count]);
    }
    double median = ts_quantile(values, count, 0.5);
    ts_arena_rewind(arena, mark);
    return median;
}

/* A similarity near 1 is only known to the spacing of its own dtype. */
static double least_error(const ts_assertion *assertion) {
    return assertion->metric == TS_SIMILARITY_METRIC ? ts_epsilon_of(assertion->precision) : 0;
}

ts_choosing ts_choosing_of(const ts_assertion *assertion, const int64_t *last_choosers,
                           ts_arena *arena) {
    int64_t kept = TS_LENGTH(&assertion->kept, ts_trial_sample);
    ts_choosing choosing = {assertion, 0, TS_TAKE(arena, const ts_trial_sample *, kept)};
    for (int64_t i = 0; i < kept; i++) {
        const ts_trial_sample *sample = &TS_ITEMS(&assertion->kept, ts_trial_sample)[i];
        if (sample->trial <= last_choosers[sample->device]) {
            choosing.samples[choosing.count++] = sample;
        }
    }
    /* An output that is mostly exact is still off by one rounding now and then. */
    double epsilon = ts_epsilon_of(assertion->precision);
    double rounding =
        epsilon * median_of(&choosing, offsetof(ts_trial_sample, max_ref), false, arena);
    choosing.usual_error =
        fmax(median_of(&choosing, offsetof(ts_trial_sample, error), false, arena),
             fmax(rounding, least_error(assertion)));
    choosing.usual_relative_error =
        fmax(median_of(&choosing, offsetof(ts_trial_sample, error), true, arena), epsilon);
    return choosing;
}

double ts_tail_size(const ts_choosing *choosing, const ts_trial_sample *sample) {
    if (isinf(sample->error)) {
        return INFINITY;
    }
    if (choosing->usual_error == 0) {
        return sample->share > 1 ? INFINITY : 0;
    }
    /* A metric has no expected values, and fmin passes over the NAN. */
    return fmin(sample->error / choosing->usual_error,
                sample->error / sample->max_ref / choosing->usual_relative_error);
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
                rtol > 0 ? SMALL_ELEMENT * rtol * mean_size(choosing) : choosing->usual_error);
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
    return best;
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
