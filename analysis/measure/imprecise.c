#include "analysis/measure/imprecise.h"

#include "analysis/measure/noise.h"

/* Beside the output's root mean square, and beside its largest element. */
static const double largest_rms_error = 1.0 / 32;
static const double largest_error = 1.0 / 8;

/* In eager sigmas, which give each rounding its largest size. Eight partial sums make an RMS of
 * under a half, and the RMS of a few independent groups strays by about 1.5 / sqrt(groups) at most.
 * A narrow accumulator makes more as soon as its sums are long. */
static const double most_sigmas = 4.5;
static const double most_rms_sigmas = 0.55, rms_stray = 1.5;
/* One rounding in a hundred is this small. Several independent ones never all are. */
static const double least_sigmas = 0.005;
/* The largest of several roundings to the storage dtype is past this. */
static const double plain_sigmas = 0.1;
/* Gains that agree this closely in several groups are one gain. */
static const double same_gain = 1.02;
/* In ulps of a 16-bit output. Only an element whose terms cancel has more. */
static const double f32_noise = 0.02;

enum {
    /* A sum that cancels is small by chance. So few sums are measured by their terms instead. */
    FEW_SUMS = 8,
    SEVERAL_GROUPS = 4,
    ENOUGH_FOR_SIGNS = 8,
    ENOUGH_CUTS = 16,
    ONE_CANCELS_IN = 50,
    /* So many 16-bit elements must be off before a pattern in them means anything. */
    MANY_ELEMENTS = 32
};

/* The excesses, in sigmas of a kernel that rounds every step. */
typedef struct profile {
    bool is_possible; /* each is within 6 of those, and within that kernel's W */
    bool lacks_bound;
    bool is_wide;   /* some wrong value has more bits than the storage dtype */
    double count;   /* of elements that have an excess */
    double outward; /* those that are too far from zero */
    double most, sum_of_squares;
    double agreeing[2]; /* how many have the sign of the one before: as it is, and outward */
    double last_signs[2];
    double sum_of_variances;
} profile;

/* The sets of further roundings that an output is tried under. */
typedef enum tier {
    EAGER,
    EAGER_BUT_STEPS,
    EAGER_BUT_SUMS, /* nor steps, though the sums that are attention's outputs may be rounded */
    STATISTICS,
    INTERMEDIATES,
    PARTIAL_SUMS,
    OUTPUT_SUMS,
    TIER_COUNT
} tier;

static const unsigned roundings_of[TIER_COUNT] = {
    TS_ROUNDED_EAGERLY,
    TS_ROUNDED_EAGERLY & ~(unsigned)TS_ROUNDED_STEPS,
    TS_ROUNDED_EAGERLY & ~(unsigned)(TS_ROUNDED_STEPS | TS_ROUNDED_PARTIAL_SUMS),
    TS_ROUNDED_STATISTICS,
    TS_ROUNDED_INTERMEDIATES,
    TS_ROUNDED_PARTIAL_SUMS,
    TS_ROUNDED_OUTPUT_SUMS};

struct ts_wider_tiers {
    ts_observed doubtful[TS_MAX_OUTPUTS]; /* the others are not present */
    ts_stated are_inputs_noise;           /* unstated until it is needed */
    bool is_known[TIER_COUNT];
    profile profiles[EAGER_BUT_SUMS + 1][TS_MAX_OUTPUTS];
    ts_judgement judgements[TIER_COUNT][TS_MAX_OUTPUTS];
};

static bool is_about_size(const ts_judgement *judgement) {
    return judgement->reason == TS_PAST_BOUND || judgement->reason == TS_PAST_SIGMA;
}

ts_wider_tiers *ts_wider_tiers_start(const ts_observed *observed, const ts_judgement *judgements,
                                     int count, ts_arena *arena) {
    ts_wider_tiers *tiers = TS_ZEROS(arena, ts_wider_tiers, 1);
    for (int i = 0; i < count; i++) {
        if (is_about_size(&judgements[i])) {
            tiers->doubtful[i] = observed[i];
        }
    }
    return tiers;
}

ts_verdict ts_verdict_under(const ts_judged_output *it, const ts_precision *precision) {
    ts_observed observed[TS_MAX_OUTPUTS] = {0};
    ts_judgement judgements[TS_MAX_OUTPUTS];
    observed[it->output] = *it->observed;
    ts_judge_by_bounds(it->problem, it->reference, precision, observed, judgements, it->arena);
    return judgements[it->output].verdict;
}

static void add_excess(const ts_judged_output *it, const ts_element_verdict *account, profile *p) {
    double z = account->excess / account->sigma;
    double sign = copysign(1, account->actual - account->reference);
    double signs[2] = {sign, sign * copysign(1, account->reference)};
    p->count++;
    p->most = fmax(p->most, z);
    p->sum_of_squares += z * z;
    p->sum_of_variances += account->sigma * account->sigma;
    p->outward += signs[1] > 0;
    p->is_wide |= ts_round_to(it->problem->dtype, account->actual) != account->actual;
    for (int k = 0; k < 2; k++) {
        p->agreeing[k] += signs[k] == p->last_signs[k];
        p->last_signs[k] = signs[k];
    }
}

static bool overflows(const ts_judged_output *it, const ts_element_verdict *account) {
    double rounded = ts_round_to(it->observed->tensor.dtype, account->reference);
    return account->excess > 0 && (isinf(account->actual) || isinf(rounded));
}

static profile profile_from(const ts_judged_output *it, const ts_element_verdict *accounts) {
    profile p = {.is_possible = true};
    for (int64_t i = 0; i < it->observed->inexact_count; i++) {
        /* An overflow is no small error, however near its threshold the reference is. */
        p.is_possible &= accounts[i].verdict == TS_OK && !overflows(it, &accounts[i]);
        p.lacks_bound |= accounts[i].verdict == TS_UNJUDGED;
        if (accounts[i].excess > 0) {
            add_excess(it, &accounts[i], &p);
        }
    }
    return p;
}

static profile profile_of(const ts_judged_output *it, tier under) {
    ts_wider_tiers *tiers = it->tiers;
    ts_element_verdict *accounts[TS_MAX_OUTPUTS] = {0};
    if (!tiers->is_known[under]) {
        ts_precision wider = ts_precision_with(it->precision, roundings_of[under]);
        ts_judge_elements_by_sigma(it->problem, it->reference, &wider, tiers->doubtful, accounts,
                                   it->arena);
        tiers->is_known[under] = true;
    }
    for (ts_judged_output each = *it; each.output < TS_MAX_OUTPUTS; each.output++) {
        each.observed = &tiers->doubtful[each.output];
        if (accounts[each.output]) {
            tiers->profiles[under][each.output] = profile_from(&each, accounts[each.output]);
        }
    }
    return tiers->profiles[under][it->output];
}

static bool is_on_noise(const ts_judged_output *it) {
    if (it->tiers->are_inputs_noise == TS_UNSTATED) {
        it->tiers->are_inputs_noise = ts_inputs_are_noise(it->problem) ? TS_YES : TS_NO;
    }
    return it->tiers->are_inputs_noise == TS_YES;
}

static int64_t elements_of(const ts_judged_output *it) {
    return ts_tensor_count(&it->observed->tensor);
}

static bool is_reduction(const ts_judged_output *it) {
    return it->problem->op->multiplies_matrices ||
           elements_of(it) < ts_tensor_count(&it->problem->inputs[0]);
}

/* How many sets of elements have statistics of their own; or 0 for an op that keeps none. */
static int64_t statistics_of(const ts_problem *problem) {
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (problem->op->outputs[i].role == TS_STATISTIC) {
            return ts_tensor_count(&problem->outputs[i]);
        }
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (problem->op->inputs[i].role == TS_STATISTIC) {
            return ts_tensor_count(&problem->inputs[i]);
        }
    }
    return 0;
}

/* The parts of the output that are rounded independently of each other. */
static double groups_of(const ts_judged_output *it) {
    const ts_tensor *tensor = &it->observed->tensor;
    int64_t statistics = statistics_of(it->problem);
    if (statistics > 0) {
        return (double)ts_min(statistics, elements_of(it));
    }
    return (double)elements_of(it) /
           (is_reduction(it) ? 1 : (double)tensor->shape[tensor->rank - 1]);
}

static bool is_small(ts_distance distance, double size) {
    return distance.error <= largest_rms_error * fmax(distance.size, size) &&
           distance.largest_error <= largest_error * fmax(distance.largest, size);
}

typedef struct differing_values {
    double values[ENOUGH_CUTS];
    int count;
} differing_values;

static void add_if_new(differing_values *set, double value) {
    bool is_new = set->count < ENOUGH_CUTS;
    for (int i = 0; is_new && i < set->count; i++) {
        is_new = set->values[i] != value;
    }
    if (is_new) {
        set->values[set->count++] = value;
    }
}

/* Whether every element is the reference rounded toward zero, but for the error of f32 steps. That
 * shows in the half that would have rounded outward, but not in values that underflow or repeat. */
static bool is_truncated(const ts_judged_output *it) {
    const ts_tensor *tensor = &it->observed->tensor;
    const double *reference = it->reference->values[it->output];
    differing_values cut_values = {0};
    int64_t cuts = 0;
    int64_t others = 0;
    double last_cut = NAN;
    for (int64_t i = 0, count = elements_of(it); i < count; i++) {
        double actual = ts_load(tensor->dtype, tensor->data, i);
        double ulps_inward = (fabs(reference[i]) - fabs(actual)) / ts_ulp(tensor->dtype, actual);
        if (ulps_inward < -f32_noise || ulps_inward > 1 + f32_noise) {
            others++;
        } else if (ulps_inward > 0.5 && actual != last_cut) {
            cuts++;
            last_cut = actual;
            add_if_new(&cut_values, actual);
        }
    }
    return cut_values.count == ENOUGH_CUTS && others <= 2 * cuts / ONE_CANCELS_IN;
}

/* The least relative error with which one factor turns the whole reference into the output, as a
 * wrong constant does; or 0. Each element leaves a range for that factor: the one that makes the
 * numbers which round to its value. */
static double shared_gain(const ts_judged_output *it) {
    const ts_tensor *tensor = &it->observed->tensor;
    const double *reference = it->reference->values[it->output];
    double low = -INFINITY;
    double high = INFINITY;
    for (int64_t i = 0, count = elements_of(it); i < count; i++) {
        double actual = ts_load(tensor->dtype, tensor->data, i);
        if (isnormal(reference[i]) && isfinite(actual)) {
            double gain = actual / reference[i] - 1;
            double slack = ts_ulp(tensor->dtype, actual) / 2 / fabs(reference[i]) + 0x1p-21;
            low = fmax(low, gain - slack);
            high = fmin(high, gain + slack);
        }
    }
    double least = low > 0 ? low : -high;
    double most = low > 0 ? high : -low;
    return least > 0 && least <= same_gain * most ? least : 0;
}

static bool has_usual_size(const ts_judged_output *it, const profile *p) {
    double rms = sqrt(p->sum_of_squares / (double)elements_of(it));
    return p->is_possible && p->most <= most_sigmas &&
           rms <= most_rms_sigmas + rms_stray / sqrt(groups_of(it));
}

static bool has_both_signs(const profile *p) {
    return fmin(p->outward, p->count - p->outward) >= p->count / 10;
}

/* One step, such as a large logsumexp, can be most of the eager sigma, and a kernel may not round
 * that one. */
static bool is_below_any_rounding(const ts_judged_output *it, const profile *p) {
    return p->most < least_sigmas && profile_of(it, EAGER_BUT_STEPS).most < least_sigmas;
}

/* A small fault in the logic may lie inside the eager bound too, but its errors are unlike those of
 * many independent roundings. Where a narrow output has few of those, nothing tells them apart. */
static bool has_signs_of_a_fault(const ts_judged_output *it, const profile *p) {
    if (groups_of(it) >= SEVERAL_GROUPS && is_truncated(it)) {
        return true;
    }
    /* A constant that is rounded to the storage dtype is off by half of this at most. */
    if (groups_of(it) >= ENOUGH_FOR_SIGNS && shared_gain(it) > ts_ulp(it->problem->dtype, 1) &&
        is_on_noise(it)) {
        return true;
    }
    /* The last step of a wide value was not rounded, so this needs evidence that some other was. */
    if (p->is_wide && !(p->count >= ENOUGH_FOR_SIGNS && has_both_signs(p))) {
        return true;
    }
    if (groups_of(it) < SEVERAL_GROUPS || (p->count < MANY_ELEMENTS && !p->is_wide)) {
        return false;
    }
    /* On inputs that repeat, the groups' roundings may well agree. */
    if (!is_on_noise(it)) {
        return is_below_any_rounding(it, p);
    }
    return shared_gain(it) > 0 || (!has_both_signs(p) && is_below_any_rounding(it, p));
}

/* A fused kernel is `suspect` too, where inputs with a pattern make its roundings agree. Outliers
 * alone do so only with errors that are far below the storage dtype's, or that lean one way. */
static bool may_be_fused(const ts_judged_output *it, const profile *p) {
    bool looks_eager = p->most >= plain_sigmas && p->count >= ENOUGH_FOR_SIGNS && has_both_signs(p);
    return !is_on_noise(it) && !(looks_eager && ts_inputs_are_varied(it->problem));
}

/* The output is not `ok` as it stands, so a rounding that its bound ignores explains nothing. */
static bool is_explained_by(const ts_judged_output *it, tier under) {
    ts_wider_tiers *tiers = it->tiers;
    if (!(roundings_of[under] & ~it->problem->op->ignored_roundings)) {
        return false;
    }
    if (!tiers->is_known[under]) {
        ts_precision wider = ts_precision_with(it->precision, roundings_of[under]);
        ts_judge_by_bounds(it->problem, it->reference, &wider, tiers->doubtful,
                           tiers->judgements[under], it->arena);
        tiers->is_known[under] = true;
    }
    return tiers->judgements[under][it->output].verdict == TS_OK;
}

/* Rounding the sums of large scores leaves attention with no bound, so its outputs' come first. */
static bool fits_rounded_sums(const ts_judged_output *it) {
    return (it->problem->op->multiplies_matrices && is_explained_by(it, OUTPUT_SUMS)) ||
           is_explained_by(it, PARTIAL_SUMS);
}

/* The narrowest cause that fits. A rounded statistic or sum moves a whole row one way. */
static ts_reason likeliest_rounding(const ts_judged_output *it, const profile *p) {
    bool is_shared = fmax(p->agreeing[0], p->agreeing[1]) >= 0.75 * (p->count - 1);
    if (!it->problem->op->bound) {
        return TS_STEPS_ROUNDED;
    }
    bool fits_statistics = statistics_of(it->problem) > 0 && is_explained_by(it, STATISTICS);
    if (fits_statistics && (is_shared || !is_explained_by(it, INTERMEDIATES))) {
        return TS_STATISTICS_ROUNDED;
    }
    bool may_be_sums = is_shared || is_reduction(it);
    return may_be_sums && fits_rounded_sums(it) ? TS_SUMS_ROUNDED : TS_STEPS_ROUNDED;
}

void ts_reconsider_as_imprecise(const ts_judged_output *it, ts_distance distance,
                                ts_judgement *judgement) {
    bool is_few = elements_of(it) < FEW_SUMS && is_reduction(it);
    if (!is_about_size(judgement) || ts_formats[it->problem->dtype].size != 2 ||
        ts_precision_is_contract(it->precision)) {
        return;
    }
    if (!is_few && !is_small(distance, 0)) {
        return;
    }
    tier under = EAGER;
    profile p = profile_of(it, under);
    /* Rounding every step may leave no bound, as with large scores, where fewer roundings do. */
    while (p.lacks_bound && under < EAGER_BUT_SUMS) {
        p = profile_of(it, ++under);
    }
    double u = ts_narrowing_to(it->problem->dtype, true).u;
    double terms = is_few ? sqrt(p.sum_of_variances / p.count) / (2 * u) : 0;
    if (judgement->verdict == TS_SUSPECT && may_be_fused(it, &p)) {
        return;
    }
    if (is_small(distance, terms) && has_usual_size(it, &p) && !has_signs_of_a_fault(it, &p)) {
        judgement->verdict = TS_IMPRECISE;
        judgement->also_rounded = roundings_of[under];
        judgement->bound_share = p.most / most_sigmas;
        judgement->reason = likeliest_rounding(it, &p);
    }
}
