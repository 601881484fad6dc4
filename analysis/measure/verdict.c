/* The rules of the verdict, for any op. docs/verdict.md explains them. */
#include "analysis/measure/verdict.h"

#include "analysis/measure/bias_test.h"
#include "analysis/measure/noise.h"
#include "analysis/measure/screening.h"
#include "analysis/measure/verdict_fast.h"

/* Only inputs past this can overflow the fp64 of a reference or a bound, which then looks as if an
 * input were not finite. */
static const double f32_range = 0x1p128;

typedef struct output_state {
    const ts_tensor *tensor;
    ts_judgement judgement;
    ts_bias_test lean;
    int64_t *deferred; /* elements whose verdict needs a W that the op left out */
    int64_t deferred_count;
    ts_element_verdict *next_account; /* NULL unless accounts are kept */
} output_state;

typedef struct judge {
    const ts_problem *problem;
    const ts_reference *reference;
    ts_bound_request request;
    double largest_input; /* negative until it is needed */
    ts_stated is_noise;   /* whether the inputs are; unstated until it is needed */
    output_state outputs[TS_MAX_OUTPUTS];
} judge;

static bool saturates(ts_dtype dtype, double actual) {
    const ts_format *format = &ts_formats[dtype];
    return format->is_float && format->size == 1 && fabs(actual) == format->largest;
}

/* Infinity owns all that lies past the overflow threshold. In fp8 so does the largest finite value,
 * and in e4m3, which has no infinity, NaN. */
static inline double excess_of(ts_dtype dtype, double actual, double reference) {
    const ts_format *format = &ts_formats[dtype];
    if (actual == reference || (isnan(reference) && !isfinite(actual))) {
        return 0;
    }
    if (isnan(reference) || (isnan(actual) && format->has_infinity)) {
        return INFINITY;
    }
    double outward = isnan(actual) ? fabs(reference) : copysign(1, actual) * reference;
    double size = fabs(actual);
    double excess;
    if (!isfinite(actual)) {
        excess = (format->largest - outward) + ts_ulp(dtype, format->largest) / 2;
    } else if (saturates(dtype, actual) && outward > size) {
        excess = 0;
    } else {
        excess = fabs(outward - size) - ts_ulp(dtype, ts_just_toward(size, outward)) / 2;
    }
    return excess > 0 ? excess : 0;
}

double ts_excess_of(ts_dtype dtype, double actual, double reference) {
    return excess_of(dtype, actual, reference);
}

/* Whether some finite input exceeds the limit. A mask may: it then only hides its key. */
static bool has_input_past(judge *j, double limit) {
    const ts_problem *problem = j->problem;
    if (j->largest_input < 0) {
        j->largest_input = 0;
        for (int i = 0; i < TS_MAX_INPUTS; i++) {
            if (problem->inputs[i].present && problem->op->inputs[i].role != TS_MASK) {
                j->largest_input = fmax(j->largest_input, ts_largest_finite(&problem->inputs[i]));
            }
        }
    }
    return j->largest_input > limit;
}

/* Why an element that is not within rounding cannot be judged, if it cannot. */
static ts_reason reason_to_abstain(judge *j, const ts_element_verdict *account,
                                   const ts_error_bound *bound) {
    bool spoiled = bound->edges & TS_EDGE_SPOILED;
    bool unbounded = isfinite(account->reference) && !isfinite(bound->bound);
    if (bound->edges & TS_EDGE_UNKNOWN) {
        return TS_NO_SCALE;
    }
    if (bound->edges & TS_EDGE_DISPUTED ||
        (bound->edges & TS_EDGE_MAY_SPOIL && !isfinite(account->actual))) {
        return TS_NONFINITE_INPUT;
    }
    if (bound->edges & TS_EDGE_ILL_CONDITIONED) {
        return TS_ILL_CONDITIONED;
    }
    if (bound->edges & TS_EDGE_RANGE || has_input_past(j, j->request.rounding.largest_operand) ||
        (spoiled && has_input_past(j, f32_range))) {
        return TS_OUT_OF_RANGE;
    }
    return !unbounded ? TS_NO_REASON : spoiled ? TS_NONFINITE_INPUT : TS_OUT_OF_RANGE;
}

/* Where fp64 cannot hold the variance, all that W allows is usual. */
static double sigma_of(const ts_error_bound *bound) {
    if (ts_variance_is_held(bound->variance)) {
        double sigma = sqrt(bound->variance);
        return !bound->is_partial && sigma > bound->bound ? bound->bound : sigma;
    }
    return !bound->is_partial && isfinite(bound->bound) ? bound->bound / TS_USUAL_SIGMAS : NAN;
}

static bool is_permitted_nonfinite(judge *j, const ts_element_verdict *account, ts_dtype dtype,
                                   unsigned edges) {
    bool expected = !isfinite(account->reference);
    if (!(edges & TS_EDGE_SPOILED)) {
        return false;
    }
    if (isfinite(account->actual)) {
        return expected && saturates(dtype, account->actual);
    }
    return expected || (edges == TS_EDGE_SPOILED && !has_input_past(j, f32_range));
}

/* W, or the far smaller bound for inputs that are noise, if the excess is past that. */
static double bound_in_force(judge *j, const ts_error_bound *bound,
                             const ts_element_verdict *account) {
    double limit = ts_bound_on_noise(j->problem, &j->request.rounding, bound, account->sigma,
                                     account->reference);
    if (!(account->excess > limit)) {
        return bound->bound;
    }
    if (j->is_noise == TS_UNSTATED) {
        j->is_noise = ts_inputs_are_noise(j->problem) ? TS_YES : TS_NO;
    }
    return j->is_noise == TS_YES ? fmin(limit, bound->bound) : bound->bound;
}

static void decide(judge *j, ts_dtype dtype, const ts_error_bound *bound,
                   ts_element_verdict *account) {
    if (bound->edges & TS_EDGE_FREE || is_permitted_nonfinite(j, account, dtype, bound->edges)) {
        account->excess = 0;
    }
    double excess = account->excess;
    bool possible = excess <= bound->bound && isfinite(excess);
    if (excess == 0 || (possible && excess <= TS_USUAL_SIGMAS * account->sigma)) {
        return;
    }
    account->reason = reason_to_abstain(j, account, bound);
    account->bound = possible ? bound_in_force(j, bound, account) : bound->bound;
    if (account->reason != TS_NO_REASON) {
        account->verdict = TS_UNJUDGED;
        account->bound = INFINITY;
    } else if (possible && excess <= account->bound) {
        account->verdict = TS_SUSPECT;
        account->reason = TS_PAST_SIGMA;
    } else {
        bool finite = isfinite(account->actual) && isfinite(account->reference);
        account->verdict = TS_BUG;
        account->reason = finite ? TS_PAST_BOUND : TS_MISPLACED_NONFINITE;
    }
}

static inline ts_element_verdict open_account(const judge *j, int output, int64_t index) {
    const ts_tensor *tensor = j->outputs[output].tensor;
    ts_element_verdict account = {.index = index,
                                  .actual = ts_load(tensor->dtype, tensor->data, index),
                                  .reference = j->reference->values[output][index],
                                  .sigma = NAN,
                                  .bound = INFINITY,
                                  .magnitude = NAN};
    account.excess = excess_of(tensor->dtype, account.actual, account.reference);
    return account;
}

static void raise_to(double *largest, double excess, double unit) {
    double ratio = isfinite(excess) ? excess / unit : INFINITY;
    *largest = ratio > *largest ? ratio : *largest;
}

static inline void tally(output_state *state, const ts_element_verdict *account) {
    ts_judgement *judgement = &state->judgement;
    if (state->next_account) {
        *state->next_account++ = *account;
    }
    if (account->verdict != TS_UNJUDGED && account->excess > 0) {
        raise_to(&judgement->score, account->excess, account->sigma);
        if (isfinite(account->bound) || !isfinite(account->excess)) {
            raise_to(&judgement->bound_share, account->excess, account->bound);
        }
    }
    if (account->verdict == TS_OK) {
        return;
    }
    bool graver = ts_verdict_worse(judgement->verdict, account->verdict) != judgement->verdict;
    if (graver || account->reason == TS_MISPLACED_NONFINITE) {
        judgement->verdict = account->verdict;
        judgement->reason = account->reason;
    }
}

static void judge_element(judge *j, int output, int64_t index, const ts_error_bound *bound) {
    output_state *state = &j->outputs[output];
    ts_element_verdict account = open_account(j, output, index);
    account.sigma = sigma_of(bound);
    if (state->lean.row_length > 0 && !j->request.needs_bounds) {
        double ulp = ts_ulp(state->tensor->dtype, account.reference);
        double lean =
            ts_lean_of(account.actual, account.reference, ulp, account.excess, account.sigma);
        ts_bias_test_add(&state->lean, &index, &lean, 1);
    }
    if (!bound->is_partial) {
        account.bound = bound->bound;
        account.magnitude = bound->magnitude;
        decide(j, state->tensor->dtype, bound, &account);
    } else if (account.excess > 0 && !(account.excess <= TS_LEAST_BOUND * account.sigma)) {
        state->deferred[state->deferred_count++] = index;
        return;
    }
    tally(state, &account);
}

/* Most elements are plainly within rounding, and are weighed together. The others, and all of them
 * when accounts are kept, are judged one by one. */
static void receive(void *context, const ts_error_bounds *bounds) {
    judge *j = context;
    int output = bounds->output;
    output_state *state = &j->outputs[output];
    bool is_weighed = !state->next_account && ts_formats[state->tensor->dtype].is_float;
    bool adds_lean = state->lean.row_length > 0 && !j->request.needs_bounds;
    ts_weights weights;
    if (is_weighed) {
        ts_weigh(state->tensor, j->reference->values[output], bounds, adds_lean, &weights);
        state->judgement.score = fmax(state->judgement.score, weights.score);
        state->judgement.bound_share = fmax(state->judgement.bound_share, weights.bound_share);
    }
    for (int first = 0, end; first < bounds->count; first = end + 1) {
        end = is_weighed ? ts_next_to_judge(&weights, first) : first;
        if (adds_lean) {
            ts_bias_test_add(&state->lean, bounds->indices + first, weights.leans + first,
                             end - first);
        }
        if (end < bounds->count) {
            ts_error_bound bound = ts_error_bounds_at(bounds, end);
            judge_element(j, output, bounds->indices[end], &bound);
        }
    }
}

static void judge_without_bound(judge *j) {
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        const ts_wanted *wanted = &j->request.wanted[output];
        for (int64_t i = 0; i < wanted->count; i++) {
            ts_element_verdict account = open_account(j, output, wanted->indices[i]);
            if (account.excess > 0) {
                account.verdict = TS_UNJUDGED;
                account.reason = TS_NO_SCALE;
            }
            tally(&j->outputs[output], &account);
        }
    }
}

static void ask_op(judge *j, ts_arena *arena) {
    int64_t wanted = 0;
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        wanted += j->request.wanted[output].count;
    }
    if (!j->problem->op->bound && !j->reference->estimate) {
        judge_without_bound(j);
    } else if (wanted > 0) {
        ts_bound_ask(j->problem, j->reference, &j->request, arena);
    }
}

static void judge_start(judge *j, const ts_problem *problem, const ts_reference *reference,
                        const ts_precision *precision) {
    *j = (judge){.problem = problem, .reference = reference, .largest_input = -1};
    j->request.rounding = ts_rounding_settle(problem, precision);
    j->request.receive = receive;
    j->request.context = j;
}

static void want(judge *j, int output, const ts_observed *observed) {
    j->outputs[output].tensor = &observed->tensor;
    j->request.wanted[output] = (ts_wanted){observed->inexact_count, observed->inexact};
}

static bool has_inexact(const ts_observed *observed) {
    return observed->tensor.present && observed->inexact_count > 0;
}

void ts_judge_by_bounds(const ts_problem *problem, const ts_reference *reference,
                        const ts_precision *precision, const ts_observed *observed,
                        ts_judgement *judgements, ts_arena *arena) {
    int count = ts_op_output_count(problem->op);
    bool all_exact = true;
    for (int i = 0; i < count; i++) {
        judgements[i] = (ts_judgement){TS_OK};
        all_exact = all_exact && !has_inexact(&observed[i]);
    }
    if (all_exact) {
        return;
    }
    ts_mark mark = ts_arena_mark(arena);
    judge j;
    judge_start(&j, problem, reference, precision);
    unsigned cleared =
        ts_screen_outputs(problem, reference, &j.request.rounding, observed, judgements, arena);
    for (int i = 0; i < count; i++) {
        if (cleared >> i & 1) {
            j.outputs[i].judgement = judgements[i];
        } else if (has_inexact(&observed[i])) {
            want(&j, i, &observed[i]);
            j.outputs[i].lean = ts_bias_test_start(&j.request.rounding, &observed[i].tensor);
            j.outputs[i].deferred = TS_TAKE(arena, int64_t, observed[i].inexact_count);
        }
    }
    ask_op(&j, arena);

    j.request.needs_bounds = true;
    for (int i = 0; i < count; i++) {
        j.request.wanted[i] = (ts_wanted){j.outputs[i].deferred_count, j.outputs[i].deferred};
    }
    ask_op(&j, arena);

    for (int i = 0; i < count; i++) {
        judgements[i] = j.outputs[i].judgement;
        if (judgements[i].verdict == TS_OK &&
            ts_bias_test_finds_bias(&j.outputs[i].lean, &observed[i].tensor)) {
            judgements[i].verdict = TS_SUSPECT;
            judgements[i].reason = TS_BIASED;
        }
    }
    ts_arena_rewind(arena, mark);
}

ts_element_verdict *ts_judge_elements(const ts_problem *problem, const ts_reference *reference,
                                      const ts_precision *precision, int output,
                                      const ts_observed *observed, ts_arena *arena) {
    ts_element_verdict *accounts = TS_TAKE(arena, ts_element_verdict, observed->inexact_count);
    judge j;
    judge_start(&j, problem, reference, precision);
    j.request.needs_bounds = true;
    want(&j, output, observed);
    j.outputs[output].next_account = accounts;
    ask_op(&j, arena);
    return accounts;
}

void ts_judge_elements_by_sigma(const ts_problem *problem, const ts_reference *reference,
                                const ts_precision *precision, const ts_observed *observed,
                                ts_element_verdict **accounts, ts_arena *arena) {
    judge j;
    judge_start(&j, problem, reference, precision);
    /* An estimate's sigmas are finer when it is asked for W too. */
    j.request.needs_bounds = !problem->op->bound;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (has_inexact(&observed[i])) {
            want(&j, i, &observed[i]);
            accounts[i] = TS_TAKE(arena, ts_element_verdict, observed[i].inexact_count);
            j.outputs[i].next_account = accounts[i];
            j.outputs[i].deferred = TS_TAKE(arena, int64_t, observed[i].inexact_count);
        }
    }
    ask_op(&j, arena);

    j.request.needs_bounds = true;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        j.request.wanted[i].count = j.outputs[i].deferred_count > 0 ? observed[i].inexact_count : 0;
        j.outputs[i].next_account = accounts[i];
    }
    ask_op(&j, arena);
}
