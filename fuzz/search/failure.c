/* Records a trial that failed as a ts_failure, which signature.h declares. */
#include "fuzz/search/signature.h"

#include "analysis/measure/rule_table.h"
#include "cases/sample.h"
#include "fuzz/search/severity.h"
#include "runner/assess.h"
#include "runner/diagnose/diagnosis.h"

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
static ts_blame blame_of(const ts_trial *trial, const ts_signature *signature) {
    if (signature->verdict != TS_OK) {
        return TS_BLAME_KERNEL;
    }
    if (trial->baseline && trial->baseline->verdict == TS_BUG) {
        return TS_BLAME_BASELINE;
    }
    const ts_result *result = ts_outcome_result(&trial->outcomes[0], signature->output);
    return result->verdict == TS_UNJUDGED ? TS_BLAME_UNDECIDED : TS_BLAME_TOLERANCE;
}

static void note_bug(const ts_kernel_set *kernel_set, const ts_trial *trial, ts_arena *arena,
                     ts_failure *failure) {
    const ts_outcome *outcome = &trial->outcomes[0];
    const ts_result *result = ts_outcome_result(outcome, failure->signature.output);
    failure->signature.size = ts_error_size(trial, result, arena);
    ts_diagnosis diagnosis;
    ts_diagnose_outcome(kernel_set, trial, outcome, arena, &diagnosis);
    const ts_output_diagnosis *output = &diagnosis.outputs[result - outcome->results];
    if (output->has_worst) {
        const ts_element_verdict *worst = &output->worst;
        double widest = fabs(worst->reference) + worst->bound;
        failure->index = worst->index;
        failure->actual = worst->actual;
        failure->expected = worst->reference;
        if (isfinite(widest)) {
            /* At least one rounding of the output, unless even that would let this value pass. */
            double error = fabs(worst->actual - worst->reference);
            double roomy = worst->bound + ts_ulp(result->dtype, widest) / 2;
            failure->allowed = !(error <= roomy) ? roomy : error - worst->excess + worst->bound;
        }
    }
    if (diagnosis.undeclared_count > 0) {
        snprintf(failure->undeclared, sizeof failure->undeclared, "%s (%s)",
                 diagnosis.undeclared_precisions[0].cause,
                 diagnosis.undeclared_precisions[0].settings);
    }
}

static double expected_at(const ts_kernel_set *kernel_set, const ts_trial *trial,
                          const ts_rule *rule, const ts_result *result, int64_t index) {
    double exact = trial->reference.values[result->output][index];
    ts_against against = ts_kernel_set_against(kernel_set);
    if (against == TS_AGAINST_KERNEL && !ts_rule_needs_baseline(rule->kind)) {
        exact = ts_tensor_get(&trial->baseline->outputs[result->output].tensor, index);
    }
    bool rounds = against == TS_AGAINST_ROUNDED || ts_rules[rule->kind].rounds_expected;
    return rounds ? ts_round_to(result->dtype, exact) : exact;
}

static double allowed_by(const ts_rule *rule, const ts_result *result, double expected) {
    const ts_rule_spec *spec = &ts_rules[rule->kind];
    if (spec->allowance) {
        return spec->allowance(rule, fabs(expected));
    }
    ts_statistic error = spec->statistic(&result->metrics);
    return error.is_of_one_element ? rule->factor * error.baseline + rule->atol : NAN;
}

/* The element that lies furthest past what the rule allows it. */
static void note_broken_rule(const ts_kernel_set *kernel_set, const ts_trial *trial,
                             ts_failure *failure) {
    const ts_outcome *outcome = &trial->outcomes[0];
    const ts_result *result = ts_outcome_result(outcome, failure->signature.output);
    const ts_tensor *tensor = &outcome->outputs[result->output].tensor;
    int64_t count = ts_tensor_count(tensor);
    ts_rule rule =
        ts_rule_settle(&kernel_set->rules[failure->signature.rule], result->dtype, count);
    double furthest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        double actual = ts_load(tensor->dtype, tensor->data, i);
        double expected = expected_at(kernel_set, trial, &rule, result, i);
        double allowed = allowed_by(&rule, result, expected);
        double past = fabs(actual - expected) - (isfinite(allowed) ? allowed : 0);
        past = actual == expected ? -INFINITY : isnan(past) ? INFINITY : past;
        if (past > furthest) {
            furthest = past;
            failure->index = ts_whole_index(&trial->instance, result->output, i);
            failure->actual = actual;
            failure->expected = expected;
            failure->allowed = allowed;
        }
    }
}

static size_t room_for(const ts_tensor *tensor) {
    return ts_align_up(ts_tensor_bytes(tensor), _Alignof(ts_failure));
}

ts_failure *ts_failure_add(const ts_kernel_set *kernel_set, const ts_trial *trial,
                           const ts_fuzz_case *fuzz_case, const ts_signature *signature,
                           ts_arena *arena, ts_buffer *to) {
    const ts_outcome *outcome = &trial->outcomes[0];
    ts_failure failure = {
        *fuzz_case,         *signature,  outcome->verdict, blame_of(trial, signature),
        outcome->precision, .index = -1, .allowed = NAN};
    snprintf(failure.message, sizeof failure.message, "%s",
             outcome->message ? outcome->message : "");
    ts_mark mark = ts_arena_mark(arena);
    if (signature->verdict == TS_BUG) {
        note_bug(kernel_set, trial, arena, &failure);
    } else if (signature->verdict == TS_OK) {
        note_broken_rule(kernel_set, trial, &failure);
    }
    ts_arena_rewind(arena, mark);

    size_t start = to->size;
    TS_PUSH(to, ts_failure);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *tensor = &outcome->outputs[i].tensor;
        bool given = outcome->status == TS_OK && tensor->present;
        if (given) {
            failure.outputs[i] = *tensor;
            failure.outputs[i].name = failure.outputs[i].data = NULL;
            memcpy(ts_buffer_grow(to, room_for(tensor)), tensor->data, ts_tensor_bytes(tensor));
        }
    }
    failure.size = to->size - start;
    return memcpy(to->data + start, &failure, sizeof failure);
}

void ts_failure_outputs(const ts_failure *failure, const ts_problem *problem, ts_tensor *outputs) {
    char *at = (char *)(failure + 1);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        outputs[i] = failure->outputs[i];
        outputs[i].name = problem->op->outputs[i].name;
        if (outputs[i].present) {
            outputs[i].data = at;
            at += room_for(&outputs[i]);
        }
    }
}

void ts_failure_bind(ts_failure *failure, const ts_op *op) {
    failure->fuzz_case.recipe.spec.op = op;
    failure->predecessor.recipe.spec.op = op;
}
