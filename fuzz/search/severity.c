#include "fuzz/search/severity.h"

#include "kernels/ops/math/vector.h"

#include <math.h>

static const double GROSS_SIZE = 1.0 / 8;
static const double PLAIN_SIZE = 1.0 / 32; /* a few roundings of bf16, which anyone would notice */
static const double WIDE_GAP = 64;

/* One rounding to fp8 would be a gross error, so such errors are scaled until it is one of bf16. */
static double coarseness(ts_dtype dtype) {
    return fmax(1, ldexp(1, ts_formats[TS_BF16].fraction_bits - ts_formats[dtype].fraction_bits));
}

double ts_rounding_size(ts_dtype dtype) {
    return ldexp(1, -ts_formats[dtype].fraction_bits) / coarseness(dtype);
}

/* The largest error over the bound of a kernel that rounds all it can to the storage dtype. */
static double share_of_widest_bound(const ts_trial *trial, const ts_result *result,
                                    ts_arena *arena) {
    const ts_outcome *outcome = &trial->outcomes[0];
    /* An estimated bound allows for those roundings already. */
    if (result->flags & TS_ESTIMATED_SCALE) {
        return outcome->judgements[result->output].bound_share;
    }
    ts_precision widest = outcome->precision;
    widest.also_rounded = TS_ROUNDED_BY_DEFAULT | TS_ROUNDED_P_BEFORE_DS | TS_ROUNDED_STATISTICS |
                          TS_ROUNDED_INTERMEDIATES;
    widest.not_rounded = 0;
    ts_observed observed[TS_MAX_OUTPUTS] = {0};
    ts_judgement judgements[TS_MAX_OUTPUTS];
    observed[result->output] = outcome->outputs[result->output];
    ts_judge_by_bounds(&trial->instance.problem, &trial->reference, &widest, observed, judgements,
                       arena);
    return judgements[result->output].bound_share;
}

double ts_error_size(const ts_trial *trial, const ts_result *result, ts_arena *arena) {
    if (result->reason != TS_PAST_BOUND) {
        return 1;
    }
    const ts_problem *problem = &trial->instance.problem;
    double largest = ts_run_max_finite(trial->reference.values[result->output],
                                       ts_tensor_count(&problem->outputs[result->output]));
    double size = fmin(result->metrics.max_abs_err / largest, 1) / coarseness(problem->dtype);
    double rounding = ts_rounding_size(problem->dtype);
    if (ts_formats[problem->dtype].size > 2 || size <= rounding) {
        return size;
    }
    return fmin(size, rounding * fmax(1, share_of_widest_bound(trial, result, arena)));
}

double ts_comparable_size(double size) {
    return fmin(size, GROSS_SIZE);
}

bool ts_is_gross(double size) {
    return size >= GROSS_SIZE;
}

bool ts_is_clearly_larger(double size, double other) {
    return size > 0 && ts_comparable_size(size) >= TS_CLEARLY_LARGER * other;
}

bool ts_is_far_larger(double size, double other) {
    return ts_is_clearly_larger(size, other) && size >= fmin(PLAIN_SIZE, WIDE_GAP * other);
}

bool ts_signature_goes_beyond(const ts_signature *signature, const ts_signature *other) {
    return !ts_signatures_are_akin(signature, other) ||
           ts_is_clearly_larger(signature->size, other->size);
}

double ts_severity(const ts_signature *signature) {
    static const double of_verdict[TS_VERDICT_COUNT] = {
        [TS_CRASH] = 3, [TS_TIMEOUT] = 2, [TS_ERROR] = 1.0 / 16};
    if (ts_signature_strays(signature)) {
        return 4;
    }
    return signature->verdict == TS_BUG ? signature->size : of_verdict[signature->verdict];
}
