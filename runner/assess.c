#include "runner/assess.h"

#include "cases/sample.h"
#include "runner/custom/reference.h"
#include "runner/phase_timer.h"
#include "runner/traced/traced.h"

#include <math.h>

const ts_result *ts_outcome_result(const ts_outcome *outcome, int output) {
    for (int i = 0; i < outcome->result_count; i++) {
        if (outcome->results[i].output == output) {
            return &outcome->results[i];
        }
    }
    return NULL;
}

static ts_comparison comparison_for(const ts_kernel_set *kernel_set, ts_against against,
                                    const ts_trial *trial, const ts_outcome *outcome, int output) {
    ts_comparison comparison = {.reference = trial->reference.values[output],
                                .against = against,
                                .rule_count = kernel_set->rule_count,
                                .rules = kernel_set->rules};
    const ts_outcome *baseline = trial->baseline ? trial->baseline : outcome;
    if (against == TS_AGAINST_KERNEL && baseline->status == TS_OK &&
        baseline->outputs[output].tensor.present) {
        comparison.baseline = &baseline->outputs[output].tensor;
        const ts_result *theirs = trial->baseline ? ts_outcome_result(baseline, output) : NULL;
        comparison.baseline_metrics = theirs ? &theirs->metrics : NULL;
    }
    return comparison;
}

static void measure_outputs(const ts_kernel_set *kernel_set, const ts_trial *trial, int kernel,
                            ts_outcome *outcome, ts_arena *arena) {
    const ts_problem *problem = &trial->instance.problem;
    ts_against against = ts_kernel_set_against(kernel_set);
    bool returned = outcome->status == TS_OK;
    outcome->results = TS_TAKE(arena, ts_result, ts_op_output_count(problem->op));
    outcome->result_count = 0;
    outcome->has_nan = false;
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (!(returned ? outcome->outputs[i].tensor.present : problem->outputs[i].present)) {
            continue;
        }
        ts_result *result = &outcome->results[outcome->result_count++];
        result->kernel = kernel;
        result->output = i;
        result->verdict = outcome->status;
        result->reason = TS_NO_REASON;
        result->seconds = (float)outcome->seconds;
        result->score = NAN;
        result->message = outcome->message;
        if (returned) {
            ts_comparison comparison = comparison_for(kernel_set, against, trial, outcome, i);
            outcome->has_nan |= ts_measure(&comparison, &outcome->outputs[i], result, arena);
            outcome->outputs[i].is_near = ts_result_is_near(result);
        } else {
            ts_measure_nothing(&problem->outputs[i], kernel_set->rule_count, result);
        }
        result->flags |= trial->instance.sample ? TS_SAMPLED : 0;
    }
}

const char *ts_trial_declined(const ts_trial *trial) {
    const ts_user_reference *user = ts_user_reference_of(trial);
    const ts_traced *traced = ts_traced_of(trial);
    return user ? user->declined : traced ? traced->declined : NULL;
}

static bool has_estimated_bound(const ts_trial *trial) {
    const ts_traced *traced = ts_traced_of(trial);
    return traced ? traced->is_estimated : ts_user_reference_of(trial) != NULL;
}

void ts_assess(const ts_kernel_set *kernel_set, const ts_trial *trial, int kernel,
               ts_outcome *outcome, ts_arena *arena) {
    ts_phase_enter(TS_PHASE_MEASURE);
    if (ts_trial_declined(trial)) {
        *outcome = (ts_outcome){TS_UNSUPPORTED, ts_trial_declined(trial), NAN, outcome->precision};
    }
    measure_outputs(kernel_set, trial, kernel, outcome, arena);
    outcome->verdict = outcome->status;
    if (outcome->status != TS_OK) {
        return;
    }
    ts_phase_enter(TS_PHASE_VERDICT);
    ts_judge(&trial->instance.problem, &trial->reference, &outcome->precision, outcome->outputs,
             outcome->judgements, arena);
    bool baseline_is_wrong =
        trial->baseline && trial->baseline != outcome && trial->baseline->verdict == TS_BUG;
    for (int i = 0; i < outcome->result_count; i++) {
        ts_result *result = &outcome->results[i];
        const ts_judgement *judgement = &outcome->judgements[result->output];
        ts_reason fault = outcome->faults[result->output];
        result->verdict = fault ? TS_BUG : judgement->verdict;
        result->reason = fault ? fault : judgement->reason;
        result->message = fault ? result->message : NULL;
        result->score = (float)judgement->score;
        result->flags |= has_estimated_bound(trial) ? TS_ESTIMATED_SCALE : 0;
        result->flags |= baseline_is_wrong ? TS_WRONG_BASELINE : 0;
        outcome->verdict = ts_verdict_worse(outcome->verdict, result->verdict);
    }
}

bool ts_trial_is_sound(const ts_trial *trial, ts_error *error) {
    const ts_user_reference *user = ts_user_reference_of(trial);
    const ts_traced *traced = ts_traced_of(trial);
    const ts_error *breakdown = user ? user->breakdown : traced ? traced->breakdown : NULL;
    if (breakdown && breakdown->fault) {
        *error = *breakdown;
        return false;
    }
    return true;
}

ts_record ts_record_of_outcomes(const ts_kernel_set *kernel_set, const ts_trial *trial,
                                ts_arena *arena) {
    const ts_problem *problem = ts_whole_problem(&trial->instance);
    ts_record record = {.dtype = problem->dtype,
                        .elements = ts_instance_elements(&trial->instance),
                        .result_count = trial->outcomes[0].result_count,
                        .results = trial->outcomes[0].results};
    memcpy(record.dims, problem->dims, sizeof record.dims);
    memcpy(record.options, problem->options, sizeof record.options);
    if (kernel_set->kernel_count == 1 && !trial->instance.sample) {
        return record;
    }
    record.results = TS_TAKE(arena, ts_result, kernel_set->kernel_count * TS_MAX_OUTPUTS);
    record.result_count = 0;
    for (int kernel = 0; kernel < kernel_set->kernel_count; kernel++) {
        const ts_outcome *outcome = &trial->outcomes[kernel];
        memcpy(record.results + record.result_count, outcome->results,
               (size_t)outcome->result_count * sizeof(ts_result));
        record.result_count += outcome->result_count;
    }
    for (int i = 0; trial->instance.sample && i < record.result_count; i++) {
        ts_result *result = &record.results[i];
        result->metrics.worst_index =
            ts_whole_index(&trial->instance, result->output, result->metrics.worst_index);
    }
    return record;
}

ts_record ts_trial_record(const ts_kernel_set *kernel_set, const ts_trial *trial, ts_arena *arena) {
    ts_record record = ts_record_of_outcomes(kernel_set, trial, arena);
    record.input_hash = ts_instance_hash(&trial->instance);
    record.quantisation_error =
        (float)ts_quantisation_error(ts_whole_problem(&trial->instance), &trial->reference, arena);
    return record;
}
