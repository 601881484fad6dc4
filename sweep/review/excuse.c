/* Whether a `bug` is only a standard precision, or a dtype, that nobody declared. Each candidate is
 * judged afresh, and counts if the errors are then what it would usually make. */
#include "sweep/review/review.h"

#include "core/float_bits.h"

#include <math.h>

/* Errors far smaller than a precision makes are no sign of it: it would only hide them. */
static const double LEAST_SCORE = 0.25;

static const struct {
    const char *cause;
    const char *key;
    unsigned dtypes; /* the storage dtypes for which it is standard */
    ts_precision precision;
} standards[] = {
    {"tf32 operands (the default of Triton's tl.dot)", "tf32", 1U << TS_F32, {.tf32 = TS_YES}},
    {"an accumulator that truncates (as tensor cores do)",
     "truncating",
     ~0U,
     {.truncating = TS_YES}},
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
     {.accumulator_bits = 10, .accumulator_range = TS_F16}},
};

/* The verdict on an outcome that has been altered, and its largest score. */
static ts_judgement rejudge(const ts_trial *trial, ts_outcome altered, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    ts_lineup plain = ts_lineup_start(trial->instance.problem.op);
    ts_assess(&plain, trial, 0, &altered, arena);
    ts_judgement all = {altered.verdict};
    for (int i = 0; i < altered.result_count; i++) {
        /* Not fmax, on which gcc 12 for aarch64 crashes. */
        all.score = altered.results[i].score > all.score ? altered.results[i].score : all.score;
    }
    ts_arena_rewind(arena, mark);
    return all;
}

/* A kernel may round its tf32 operands to nearest. Over terms of one sign those errors cancel, and
 * come to far less than cutting makes. Then the sign of tf32 is a right answer for such operands.
 */
static bool is_right_for_nearest_tf32(const ts_review *review, ts_arena *arena) {
    ts_mark mark = ts_arena_mark(arena);
    ts_trial trial = review->trial;
    ts_problem *problem = &trial.instance.problem;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        ts_tensor *input = &problem->inputs[i];
        if (input->present && input->dtype == TS_F32 &&
            problem->op->inputs[i].presence == TS_REQUIRED) {
            const float *values = input->data;
            float *rounded = input->data = TS_TAKE(arena, float, ts_tensor_count(input));
            for (int64_t at = 0; at < ts_tensor_count(input); at++) {
                rounded[at] = ts_f32_of_bits((ts_f32_bits(values[at]) + 0x1000) & ~0x1fffU);
            }
        }
    }
    ts_problem_solve(problem, &trial.reference, arena);
    bool is_right = rejudge(&trial, *review->outcome, arena).verdict == TS_OK;
    ts_arena_rewind(arena, mark);
    return is_right;
}

static void try_precisions(ts_review *review, ts_arena *arena) {
    for (int i = 0; i < TS_COUNT(standards); i++) {
        if (!(standards[i].dtypes >> review->trial.instance.problem.dtype & 1)) {
            continue;
        }
        ts_outcome altered = *review->outcome;
        altered.precision = ts_precision_merge(&altered.precision, &standards[i].precision);
        ts_judgement judgement = rejudge(&review->trial, altered, arena);
        if (judgement.verdict == TS_OK &&
            (judgement.score >= LEAST_SCORE ||
             (standards[i].precision.tf32 == TS_YES && is_right_for_nearest_tf32(review, arena)))) {
            const char *value = ts_precision_get(&altered.precision, standards[i].key, arena);
            review->excuses[review->excuse_count++] =
                (ts_excuse){standards[i].cause,
                            ts_arena_format(arena, "precision.%s=%s", standards[i].key, value)};
        }
    }
}

/* numpy has no bf16, so results are often widened before they are saved. */
static bool try_widened(ts_review *review, ts_dtype dtype, ts_arena *arena) {
    ts_outcome altered = *review->outcome;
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
        settings = ts_arena_format(arena, "%s%sdtypes.%s=%s", settings, *settings ? " " : "",
                                   review->lineup.op->outputs[output].name, ts_formats[dtype].name);
    }
    if (rejudge(&review->trial, altered, arena).verdict != TS_OK) {
        return false;
    }
    review->excuses[review->excuse_count++] =
        (ts_excuse){ts_arena_format(arena, "a result that was rounded to %s and then widened",
                                    ts_formats[dtype].name),
                    settings};
    return true;
}

void ts_find_excuses(ts_review *review, ts_arena *arena) {
    static const ts_dtype narrower[] = {TS_BF16, TS_F16, TS_F32};
    for (int i = 0; i < TS_COUNT(narrower); i++) {
        if (try_widened(review, narrower[i], arena)) {
            return;
        }
    }
    try_precisions(review, arena);
}
