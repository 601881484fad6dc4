/* The rules of the verdict that look at a whole output, once its elements have been judged. */
#include "analysis/measure/imprecise.h"

/* An answer of all zeros is 1 away, in these units of the reference's root mean square. */
static const double far = 0.5;

enum {
    /* Fewer correct elements may all cancel to rounding noise. */
    FEWEST_TO_BE_FAR = 8
};

static ts_distance distance_of(const ts_judged_output *it) {
    const ts_tensor *tensor = &it->observed->tensor;
    const double *reference = it->reference->values[it->output];
    int64_t count = ts_tensor_count(tensor);
    ts_distance d = {.is_all_zeros = true};
    for (int64_t i = 0; i < count; i++) {
        d.is_all_zeros = d.is_all_zeros && ts_load(tensor->dtype, tensor->data, i) == 0;
        d.largest = ts_larger(d.largest, isfinite(reference[i]) ? fabs(reference[i]) : 0);
    }
    /* The squares of an f64 output could leave its range. */
    double unit = d.largest > 0 ? d.largest : 1;
    for (int64_t i = 0; i < count; i++) {
        double share = isfinite(reference[i]) ? reference[i] / unit : 0;
        d.size += share * share;
    }
    for (int64_t k = 0; k < it->observed->inexact_count; k++) {
        int64_t i = it->observed->inexact[k];
        double actual = ts_load(tensor->dtype, tensor->data, i);
        double excess =
            isfinite(reference[i]) ? ts_excess_of(tensor->dtype, actual, reference[i]) : 0;
        d.largest_error = fmax(d.largest_error, excess);
        d.error += (excess / unit) * (excess / unit);
    }
    d.error = unit * sqrt(d.error / (double)count);
    d.size = unit * sqrt(d.size / (double)count);
    return d;
}

/* Whether zeros would be right for a kernel that rounds nothing but its f32 or f64 arithmetic. */
static bool is_next_to_zero(const ts_judged_output *it) {
    const ts_precision plain = {.truncating = TS_NO, .not_rounded = TS_ROUNDED_EAGERLY};
    ts_observed zeros = {ts_tensor_new_like(&it->observed->tensor, it->arena)};
    int64_t count = ts_tensor_count(&zeros.tensor);
    int64_t *indices = TS_TAKE(it->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        ts_store(zeros.tensor.dtype, zeros.tensor.data, i, 0);
        indices[zeros.inexact_count] = i;
        zeros.inexact_count += isfinite(it->reference->values[it->output][i]) != 0;
    }
    zeros.inexact = indices;
    ts_judged_output instead = *it;
    instead.observed = &zeros;
    return ts_verdict_under(&instead, &plain) == TS_OK;
}

static bool is_declared_coarse(const ts_precision *precision) {
    return precision->accumulator_bits > 0 ||
           (precision->also_rounded & ~(unsigned)TS_ROUNDED_BY_DEFAULT);
}

static bool is_far_off(const ts_judged_output *it, ts_distance distance,
                       const ts_judgement *judgement) {
    /* Among subnormal numbers, the output's own rounding hides much of the error of a zero. */
    bool is_far = distance.error > far * distance.size || distance.is_all_zeros;
    if (!is_far || judgement->reason == TS_NONFINITE_INPUT) {
        return false;
    }
    if (judgement->verdict != TS_OK) {
        return judgement->verdict == TS_UNJUDGED || judgement->verdict == TS_SUSPECT;
    }
    bool is_telling = is_declared_coarse(it->precision) ||
                      ts_tensor_count(&it->observed->tensor) >= FEWEST_TO_BE_FAR;
    return is_telling && isfinite(distance.error) && !is_next_to_zero(it);
}

static void reconsider(const ts_judged_output *it, ts_judgement *judgement) {
    ts_distance distance = distance_of(it);
    ts_reconsider_as_imprecise(it, distance, judgement);
    if (is_far_off(it, distance, judgement)) {
        judgement->is_within_bounds = judgement->verdict == TS_OK;
        judgement->verdict = TS_UNJUDGED;
        judgement->reason = TS_FAR_OFF;
    }
}

void ts_judge(const ts_problem *problem, const ts_reference *reference,
              const ts_precision *precision, const ts_observed *observed, ts_judgement *judgements,
              ts_arena *arena) {
    ts_judge_by_bounds(problem, reference, precision, observed, judgements, arena);
    int count = ts_op_output_count(problem->op);
    ts_mark start = ts_arena_mark(arena);
    ts_wider_tiers *tiers = NULL;
    for (int i = 0; i < count; i++) {
        if (observed[i].tensor.present && observed[i].inexact_count > 0 &&
            (judgements[i].verdict != TS_OK || !observed[i].is_near)) {
            tiers = tiers ? tiers : ts_wider_tiers_start(observed, judgements, count, arena);
            ts_mark mark = ts_arena_mark(arena);
            reconsider(
                &(ts_judged_output){problem, reference, precision, i, &observed[i], arena, tiers},
                &judgements[i]);
            ts_arena_rewind(arena, mark);
        }
    }
    ts_arena_rewind(arena, start);
}
