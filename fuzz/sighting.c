/* The sightings of symptom.h. */
#include "fuzz/symptom.h"

#include "fuzz/severity.h"
#include "sweep/case/sample.h"
#include "sweep/review/review.h"
#include "sweep/assess.h"

#include <math.h>
#include <stdio.h>

const ts_term ts_blames[TS_BLAME_COUNT] = {
    [TS_BLAME_KERNEL] = {"kernel", "The kernel is at fault: no rounding makes this error"},
    [TS_BLAME_TOLERANCE] = {"tolerance",
                            "The tolerance is at fault: the kernel's error is rounding"},
    [TS_BLAME_BASELINE] = {"against", "The kernel that it is compared with is at fault"},
    [TS_BLAME_UNDECIDED] = {"undecided", "No bound says whether the kernel is at fault here"},
};

/* Rounding can make a suspect's error, so a tolerance that refuses it will flake. */
static ts_blame blame_of(const ts_trial *trial, const ts_symptom *symptom) {
    if (symptom->verdict != TS_OK) {
        return TS_BLAME_KERNEL;
    }
    if (trial->baseline && trial->baseline->verdict == TS_BUG) {
        return TS_BLAME_BASELINE;
    }
    const ts_result *result = ts_outcome_result(&trial->outcomes[0], symptom->output);
    return result->verdict == TS_UNJUDGED ? TS_BLAME_UNDECIDED : TS_BLAME_TOLERANCE;
}

static void note_bug(const ts_lineup *lineup, const ts_trial *trial, ts_arena *arena,
                     ts_sighting *sighting) {
    const ts_outcome *outcome = &trial->outcomes[0];
    const ts_result *result = ts_outcome_result(outcome, sighting->symptom.output);
    sighting->symptom.size = ts_error_size(trial, result, arena);
    ts_review review;
    ts_review_outcome(lineup, trial, outcome, arena, &review);
    const ts_output_review *output = &review.outputs[result - outcome->results];
    if (output->has_worst) {
        const ts_account *worst = &output->worst;
        double widest = fabs(worst->reference) + worst->bound;
        sighting->index = worst->index;
        sighting->actual = worst->actual;
        sighting->expected = worst->reference;
        if (isfinite(widest)) {
            /* At least one rounding of the output, unless even that would let this value pass. */
            double error = fabs(worst->actual - worst->reference);
            double roomy = worst->bound + ts_ulp(result->dtype, widest) / 2;
            sighting->allowed = !(error <= roomy) ? roomy : error - worst->excess + worst->bound;
        }
    }
    if (review.excuse_count > 0) {
        snprintf(sighting->excuse, sizeof sighting->excuse, "%s (%s)", review.excuses[0].cause,
                 review.excuses[0].settings);
    }
}

static double expected_at(const ts_lineup *lineup, const ts_trial *trial, const ts_rule *rule,
                          const ts_result *result, int64_t index) {
    double exact = trial->reference.values[result->output][index];
    ts_against against = ts_lineup_against(lineup);
    if (against == TS_AGAINST_KERNEL && !ts_rule_needs_baseline(rule->kind)) {
        exact = ts_tensor_get(&trial->baseline->outputs[result->output].tensor, index);
    }
    bool rounds = against == TS_AGAINST_ROUNDED || rule->kind == TS_RULE_BENCHDNN;
    return rounds ? ts_round_to(result->dtype, exact) : exact;
}

static double allowed_by(const ts_rule *rule, const ts_result *result, double expected) {
    if (rule->kind == TS_RULE_RMSE || rule->kind == TS_RULE_NMSE) {
        return NAN;
    }
    if (ts_rule_needs_baseline(rule->kind)) {
        return rule->factor * result->metrics.base_max_err + rule->atol;
    }
    return ts_allowance(rule, expected);
}

/* The element that lies furthest past what the rule allows it. */
static void note_broken_rule(const ts_lineup *lineup, const ts_trial *trial,
                             ts_sighting *sighting) {
    const ts_outcome *outcome = &trial->outcomes[0];
    const ts_result *result = ts_outcome_result(outcome, sighting->symptom.output);
    const ts_tensor *tensor = &outcome->outputs[result->output].tensor;
    int64_t count = ts_tensor_count(tensor);
    ts_rule rule = ts_rule_settle(&lineup->rules[sighting->symptom.rule], result->dtype, count);
    double furthest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        double actual = ts_load(tensor->dtype, tensor->data, i);
        double expected = expected_at(lineup, trial, &rule, result, i);
        double allowed = allowed_by(&rule, result, expected);
        double past = fabs(actual - expected) - (isfinite(allowed) ? allowed : 0);
        past = actual == expected ? -INFINITY : isnan(past) ? INFINITY : past;
        if (past > furthest) {
            furthest = past;
            sighting->index = ts_whole_index(&trial->instance, result->output, i);
            sighting->actual = actual;
            sighting->expected = expected;
            sighting->allowed = allowed;
        }
    }
}

static size_t room_for(const ts_tensor *tensor) {
    return ts_align_up(ts_tensor_bytes(tensor), _Alignof(ts_sighting));
}

ts_sighting *ts_sighting_add(const ts_lineup *lineup, const ts_trial *trial,
                             const ts_specimen *specimen, const ts_symptom *symptom,
                             ts_arena *arena, ts_buffer *to) {
    const ts_outcome *outcome = &trial->outcomes[0];
    ts_sighting sighting = {
        *specimen,          *symptom,    outcome->verdict, blame_of(trial, symptom),
        outcome->precision, .index = -1, .allowed = NAN};
    snprintf(sighting.message, sizeof sighting.message, "%s",
             outcome->message ? outcome->message : "");
    ts_mark mark = ts_arena_mark(arena);
    if (symptom->verdict == TS_BUG) {
        note_bug(lineup, trial, arena, &sighting);
    } else if (symptom->verdict == TS_OK) {
        note_broken_rule(lineup, trial, &sighting);
    }
    ts_arena_rewind(arena, mark);

    size_t start = to->size;
    TS_PUSH(to, ts_sighting);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *tensor = &outcome->outputs[i].tensor;
        bool given = outcome->status == TS_OK && tensor->present;
        sighting.output_dtypes[i] = given ? (int)tensor->dtype : TS_DEFAULT_DTYPE;
        if (given) {
            memcpy(ts_buffer_grow(to, room_for(tensor)), tensor->data, ts_tensor_bytes(tensor));
        }
    }
    sighting.size = to->size - start;
    return memcpy(to->data + start, &sighting, sizeof sighting);
}

void ts_sighting_outputs(const ts_sighting *sighting, const ts_problem *problem,
                         ts_tensor *outputs) {
    char *at = (char *)(sighting + 1);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        outputs[i] = problem->outputs[i];
        outputs[i].present = sighting->output_dtypes[i] != TS_DEFAULT_DTYPE;
        if (outputs[i].present) {
            outputs[i].dtype = (ts_dtype)sighting->output_dtypes[i];
            outputs[i].data = at;
            at += room_for(&outputs[i]);
        }
    }
}

void ts_sighting_bind(ts_sighting *sighting, const ts_op *op) {
    sighting->specimen.recipe.outline.op = op;
    sighting->predecessor.recipe.outline.op = op;
}
