/* Whether a `bug` is only a standard precision, or a dtype, that nobody declared. Each candidate is
 * judged afresh, and counts if the errors are then what it would usually make. */
#include "runner/diagnose/diagnosis.h"

#include "core/float_bits.h"
#include "runner/assess.h"
#include "runner/custom/reference.h"
#include "runner/diagnose/arithmetic.h"
#include "runner/diagnose/similarity.h"
#include "runner/traced/traced.h"

#include <math.h>

/* Errors far smaller than a precision makes are no sign of it: it would only hide them. */
static const double LEAST_SCORE = 0.25;
/* Eager sigmas count each rounding at its largest, so eager attention stays under 1.5 of them. */
static const double MOST_EAGER_SCORE = 2;
/* In relative L2. Eager code stays under this, unless its inputs amplify its roundings. */
static const double LARGE_ERROR = 1.0 / 64;
/* Not less, since a kernel also shortens intermediates, such as attention's P. */
static const double MOST_ERROR_LEFT = 0.9;

static const struct {
    const char *cause;
    const char *key;
    unsigned dtypes; /* the storage dtypes for which it is standard */
    ts_precision precision;
    bool (*is_possible)(const ts_trial *trial); /* NULL where an op without it is not affected */
} standards[] = {
    {"tf32 operands (the default of Triton's tl.dot)",
     "tf32",
     1U << TS_F32,
     {.tf32 = TS_YES},
     ts_may_multiply_matrices},
    {"an accumulator that truncates (as tensor cores do)",
     "truncating",
     ~0U,
     {.truncating = TS_YES},
     ts_may_multiply_matrices},
    {"P rounded to the storage dtype before dS",
     "rounded",
     1U << TS_F16 | 1U << TS_BF16,
     {.also_rounded = TS_ROUNDED_P_BEFORE_DS}},
    {"steps that are each rounded to the storage dtype (as in eager PyTorch)",
     "rounded",
     1U << TS_F16 | 1U << TS_BF16,
     {.also_rounded = TS_ROUNDED_INTERMEDIATES, .not_rounded = TS_ROUNDED_BY_DEFAULT}},
    {"a mean and rstd rounded to the storage dtype",
     "rounded",
     1U << TS_F16 | 1U << TS_BF16,
     {.also_rounded = TS_ROUNDED_STATISTICS, .not_rounded = ~(unsigned)TS_ROUNDED_STATISTICS}},
    {"an f16 accumulator",
     "accumulator",
     1U << TS_F16,
     {.accumulator_bits = 10, .accumulator_range = TS_F16},
     ts_may_add_terms},
};

/* The verdict on an outcome that has been altered, and its largest score. */
static ts_judgement rejudge(const ts_trial *trial, ts_outcome altered, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    ts_kernel_set plain = ts_kernel_set_start(trial->instance.problem.op);
    ts_assess(&plain, trial, 0, &altered, arena);
    ts_judgement all = {TS_OK};
    for (int i = 0; i < altered.result_count; i++) {
        /* A rounding that destroys the answer is still its cause. */
        bool is_within = altered.results[i].reason == TS_FAR_OFF &&
                         altered.judgements[altered.results[i].output].is_within_bounds;
        all.verdict = ts_verdict_worse(all.verdict, is_within ? TS_OK : altered.results[i].verdict);
        /* Not fmax, on which gcc 12 for aarch64 crashes. */
        all.score = altered.results[i].score > all.score ? altered.results[i].score : all.score;
    }
    ts_arena_rewind(arena, mark);
    return all;
}

/* A copy of the problem whose required f32 inputs are cut to tf32, or rounded to the nearest. */
static ts_problem with_tf32_inputs(const ts_problem *original, bool to_nearest, ts_arena *arena) {
    ts_problem problem = *original;
    uint32_t half = to_nearest ? 0x1000 : 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        ts_tensor *input = &problem.inputs[i];
        if (input->present && input->dtype == TS_F32 &&
            problem.op->inputs[i].presence == TS_REQUIRED) {
            const float *values = input->data;
            float *rounded = input->data = TS_TAKE(arena, float, ts_tensor_count(input));
            for (int64_t at = 0; at < ts_tensor_count(input); at++) {
                rounded[at] = ts_f32_of_bits((ts_f32_bits(values[at]) + half) & ~0x1fffU);
            }
        }
    }
    return problem;
}

/* A kernel may round its tf32 operands to nearest. Over terms of one sign those errors cancel, and
 * come to far less than cutting makes. Then the sign of tf32 is a right answer for such operands.
 */
static bool is_right_for_nearest_tf32(const ts_diagnosis *diagnosis, ts_arena *arena) {
    ts_trial trial = diagnosis->trial;
    trial.instance.problem = with_tf32_inputs(&trial.instance.problem, true, arena);
    ts_problem_solve(&trial.instance.problem, &trial.reference, arena);
    return rejudge(&trial, *diagnosis->outcome, arena).verdict == TS_OK;
}

static double distance_from(const ts_diagnosis *diagnosis, const ts_reference *answer,
                            ts_arena *arena) {
    ts_tensor rounded[TS_MAX_OUTPUTS] = {0};
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &diagnosis->outcome->outputs[i].tensor;
        if (output->present) {
            rounded[i] = ts_rounded_reference(output, answer->values[i], arena);
        }
    }
    return ts_similarity_of(diagnosis->outcome, rounded, &diagnosis->trial.reference).distance;
}

/* Shapes cannot prove that a custom op has a product. But if its kernel did shorten its operands,
 * doing so for the reference too takes away much of the error. Otherwise it adds to it. */
static bool is_nearer_for_tf32(const ts_diagnosis *diagnosis, const ts_user_reference *user,
                               ts_arena *arena) {
    double limit = MOST_ERROR_LEFT * distance_from(diagnosis, &diagnosis->trial.reference, arena);
    for (int to_nearest = 0; to_nearest < 2; to_nearest++) {
        ts_problem problem =
            with_tf32_inputs(&diagnosis->trial.instance.problem, to_nearest, arena);
        ts_problem wide = ts_problem_in(&problem, TS_F64, arena);
        ts_reference answer;
        if (ts_user_reference_ask(user, &wide, &answer, arena) &&
            distance_from(diagnosis, &answer, arena) < limit) {
            return true;
        }
    }
    return false;
}

/* Whether the errors are the ones that a precision makes, once they are known to be inside it. */
static bool is_typical_of(const ts_diagnosis *diagnosis, const ts_precision *precision,
                          double score, ts_arena *arena) {
    if (precision->tf32 != TS_YES) {
        return score >= LEAST_SCORE;
    }
    const ts_user_reference *user = ts_user_reference_of(&diagnosis->trial);
    ts_mark mark = ts_arena_mark(arena);
    bool is_tf32 = user ? is_nearer_for_tf32(diagnosis, user, arena)
                        : score >= LEAST_SCORE || is_right_for_nearest_tf32(diagnosis, arena);
    ts_arena_rewind(arena, mark);
    return is_tf32;
}

static void try_precisions(ts_diagnosis *diagnosis, ts_arena *arena) {
    const ts_trial *trial = &diagnosis->trial;
    for (int i = 0; i < TS_COUNT(standards); i++) {
        /* A traced bound has one tier for all of `rounded`, which try_eager names. */
        if (!(standards[i].dtypes >> trial->instance.problem.dtype & 1) ||
            (standards[i].precision.also_rounded && ts_traced_of(trial)) ||
            (standards[i].is_possible && !standards[i].is_possible(trial))) {
            continue;
        }
        ts_outcome altered = *diagnosis->outcome;
        altered.precision = ts_precision_merge(&altered.precision, &standards[i].precision);
        ts_judgement judgement = rejudge(trial, altered, arena);
        if (judgement.verdict == TS_OK &&
            is_typical_of(diagnosis, &standards[i].precision, judgement.score, arena)) {
            const char *value = ts_precision_get(&altered.precision, standards[i].key, arena);
            diagnosis->undeclared_precisions[diagnosis->undeclared_count++] =
                (ts_undeclared_precision){
                    standards[i].cause,
                    ts_arena_format(arena, "precision.%s=%s", standards[i].key, value)};
        }
    }
}

/* A stated `rounded` makes a bug of what would otherwise be imprecise. */
static bool breaks_only_a_contract(const ts_diagnosis *diagnosis, ts_arena *arena) {
    ts_outcome altered = *diagnosis->outcome;
    altered.precision.not_rounded = 0;
    return ts_precision_is_contract(&diagnosis->outcome->precision) &&
           rejudge(&diagnosis->trial, altered, arena).verdict == TS_IMPRECISE;
}

static bool has_large_error(const ts_outcome *outcome) {
    bool is_large = false;
    for (int i = 0; i < outcome->result_count; i++) {
        is_large |= outcome->results[i].metrics.rel_l2 > LARGE_ERROR;
    }
    return is_large;
}

/* With a built-in op, small errors that fit would be `imprecise`, unless they show a fault. Large
 * ones may be eager rounding that destroys the answer, as it does with attention's large scores. */
static bool is_typical_of_eager_tier(const ts_diagnosis *diagnosis, ts_arena *arena) {
    bool is_traced = ts_traced_of(&diagnosis->trial) != NULL;
    bool is_built_in = diagnosis->trial.instance.problem.op->bound != NULL;
    if (!is_traced && !(is_built_in && has_large_error(diagnosis->outcome))) {
        return false;
    }
    ts_outcome altered = *diagnosis->outcome;
    altered.precision = ts_precision_with(&altered.precision, TS_ROUNDED_EAGERLY);
    ts_judgement judgement = rejudge(&diagnosis->trial, altered, arena);
    return judgement.verdict == TS_OK && judgement.score >= LEAST_SCORE &&
           (is_traced || judgement.score <= MOST_EAGER_SCORE);
}

static void try_eager(ts_diagnosis *diagnosis, ts_arena *arena) {
    if (breaks_only_a_contract(diagnosis, arena) || is_typical_of_eager_tier(diagnosis, arena)) {
        diagnosis->undeclared_precisions[diagnosis->undeclared_count++] = (ts_undeclared_precision){
            "rounding to the storage dtype more often (as eager PyTorch does)",
            "precision.rounded=eager"};
    }
}

/* numpy has no bf16, so results are often widened before they are saved. */
static bool try_widened(ts_diagnosis *diagnosis, ts_dtype dtype, ts_arena *arena) {
    ts_outcome altered = *diagnosis->outcome;
    const char *settings = "";
    for (int i = 0; i < altered.result_count; i++) {
        int output = altered.results[i].output;
        ts_tensor *tensor = &altered.outputs[output].tensor;
        if (altered.results[i].verdict == TS_OK) {
            continue;
        }
        if (ts_formats[dtype].size >= ts_formats[tensor->dtype].size ||
            ts_tensor_recast(tensor, dtype, arena) >= 0) {
            return false;
        }
        settings =
            ts_arena_format(arena, "%s%sdtypes.%s=%s", settings, *settings ? " " : "",
                            diagnosis->kernel_set.op->outputs[output].name, ts_formats[dtype].name);
    }
    if (rejudge(&diagnosis->trial, altered, arena).verdict != TS_OK) {
        return false;
    }
    diagnosis->undeclared_precisions[diagnosis->undeclared_count++] = (ts_undeclared_precision){
        ts_arena_format(arena, "a result that was rounded to %s and then widened",
                        ts_formats[dtype].name),
        settings};
    return true;
}

void ts_find_undeclared_precisions(ts_diagnosis *diagnosis, ts_arena *arena) {
    static const ts_dtype narrower[] = {TS_BF16, TS_F16, TS_F32};
    for (int i = 0; i < TS_COUNT(narrower); i++) {
        if (try_widened(diagnosis, narrower[i], arena)) {
            return;
        }
    }
    if (diagnosis->outcome->verdict == TS_IMPRECISE) {
        return; /* its reason names the rounding */
    }
    try_precisions(diagnosis, arena);
    if (diagnosis->undeclared_count == 0) {
        try_eager(diagnosis, arena);
    }
}
