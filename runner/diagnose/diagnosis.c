#include "runner/diagnose/diagnosis.h"

#include "analysis/measure/rule_table.h"
#include "cases/sample.h"
#include "runner/assess.h"
#include "runner/custom/reference.h"

#include <math.h>

ts_tensor ts_rounded_reference(const ts_tensor *like, const double *reference, ts_arena *arena) {
    ts_tensor rounded = ts_tensor_new_like(like, arena);
    ts_store_f64(rounded.dtype, rounded.data, 0, ts_tensor_count(&rounded), reference);
    return rounded;
}

static int64_t count_shared_nans(const ts_tensor *actual, const ts_comparison *comparison) {
    int64_t count = 0;
    for (int64_t i = 0, elements = ts_tensor_count(actual); i < elements; i++) {
        if (isnan(ts_load(actual->dtype, actual->data, i))) {
            const ts_tensor *baseline = comparison->baseline;
            count += isnan(baseline ? ts_tensor_get(baseline, i) : comparison->reference[i]) != 0;
        }
    }
    return count;
}

/* torch.testing alone fails a NaN that both sides hold. benchdnn rounds what it expects. */
static void count_nonfinite(const ts_comparison *comparison, const ts_tensor *actual,
                            const ts_metrics *metrics, int64_t *counts) {
    for (int i = 0; i < comparison->rule_count; i++) {
        ts_rule_kind kind = comparison->rules[i].kind;
        bool is_to_rounded = ts_rule_needs_baseline(kind) ||
                             (ts_rules[kind].rounds_expected && !comparison->baseline);
        counts[i] = is_to_rounded ? metrics->nonfinite : metrics->unmatched;
        counts[i] += ts_rules[kind].fails_shared_nan ? count_shared_nans(actual, comparison) : 0;
    }
}

/* Applies the rules to the correctly rounded reference, in the place of one output. */
static void try_perfect(const ts_diagnosis *diagnosis, ts_output_diagnosis *output,
                        ts_arena *arena) {
    int i = output->result->output;
    const ts_outcome *baseline = diagnosis->trial.baseline;
    const ts_result *theirs = baseline ? ts_outcome_result(baseline, i) : NULL;
    ts_comparison comparison = {.reference = diagnosis->trial.reference.values[i],
                                .against = ts_kernel_set_against(&diagnosis->kernel_set),
                                .rule_count = diagnosis->kernel_set.rule_count,
                                .rules = diagnosis->kernel_set.rules};
    if (theirs && baseline->status == TS_OK) {
        comparison.baseline = &baseline->outputs[i].tensor;
        comparison.baseline_metrics = &theirs->metrics;
    }
    ts_mark mark = ts_arena_mark(arena);
    ts_result perfect = {0};
    ts_observed rounded = {
        ts_rounded_reference(&diagnosis->outcome->outputs[i].tensor, comparison.reference, arena)};
    ts_measure(&comparison, &rounded, &perfect, arena);
    memcpy(output->perfect, perfect.rules, sizeof output->perfect);
    count_nonfinite(&comparison, &rounded.tensor, &perfect.metrics, output->perfect_nonfinite);
    count_nonfinite(&comparison, &diagnosis->outcome->outputs[i].tensor, &output->result->metrics,
                    output->nonfinite);
    ts_arena_rewind(arena, mark);
}

/* How far an element is past what its verdict is measured by. A NaN out of place is farthest. */
static double distance(const ts_element_verdict *account) {
    double unit = account->verdict == TS_BUG ? account->bound : account->sigma;
    if (account->excess == 0 || account->verdict == TS_UNJUDGED) {
        return 0;
    }
    return isnan(account->excess / unit) ? INFINITY : account->excess / unit;
}

static bool is_worse(const ts_element_verdict *a, const ts_element_verdict *b) {
    if (a->verdict != b->verdict) {
        return ts_verdict_worse(b->verdict, a->verdict) == a->verdict;
    }
    if (distance(a) != distance(b)) {
        return distance(a) > distance(b);
    }
    return fabs(a->actual - a->reference) > fabs(b->actual - b->reference);
}

/* The gaps in a sample would pass for patterns, so only the ends are told. */
static ts_error_pattern locate_in_whole(const ts_instance *instance, int output,
                                        const int64_t *indices, int64_t count, ts_arena *arena) {
    if (count == 0) {
        return (ts_error_pattern){0};
    }
    const ts_tensor *whole = &ts_whole_problem(instance)->outputs[output];
    int64_t first = indices[0];
    int64_t last = indices[0];
    for (int64_t i = 1; i < count; i++) {
        first = ts_min(first, indices[i]);
        last = ts_max(last, indices[i]);
    }
    const char *text =
        ts_arena_format(arena, "from %s to %s in the sample",
                        ts_show_place(arena, whole, ts_whole_index(instance, output, first)),
                        ts_show_place(arena, whole, ts_whole_index(instance, output, last)));
    return (ts_error_pattern){count, .text = text};
}

static void locate_wrong(const ts_diagnosis *diagnosis, const ts_element_verdict *accounts,
                         int64_t count, ts_output_diagnosis *output, ts_arena *arena) {
    ts_verdict wrong = output->counts[TS_BUG] > 0 ? TS_BUG : TS_SUSPECT;
    int64_t *indices = TS_TAKE(arena, int64_t, output->counts[wrong]);
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        if (accounts[i].verdict == wrong) {
            indices[found++] = accounts[i].index;
        }
    }
    const ts_instance *instance = &diagnosis->trial.instance;
    int row = output->result->output;
    output->where = instance->sample ? locate_in_whole(instance, row, indices, found, arena)
                                     : ts_locate(&instance->problem, row, indices, found, arena);
}

static void study_elements(const ts_diagnosis *diagnosis, ts_output_diagnosis *output,
                           ts_arena *arena) {
    const ts_trial *trial = &diagnosis->trial;
    ts_observed observed = diagnosis->outcome->outputs[output->result->output];
    int64_t elements = ts_tensor_count(&observed.tensor);
    if (elements == 0) {
        return;
    }
    /* Where all is correctly rounded, the largest error stands for the rest. */
    int64_t largest = ts_max(output->result->metrics.worst_index, 0);
    if (observed.inexact_count == 0) {
        observed = (ts_observed){observed.tensor, 1, &largest};
    }
    /* An imprecise output is shown beside the bounds of the roundings that it makes. */
    ts_precision precision =
        ts_precision_with(&diagnosis->outcome->precision,
                          diagnosis->outcome->judgements[output->result->output].also_rounded);
    const ts_element_verdict *accounts =
        ts_judge_elements(&trial->instance.problem, &trial->reference, &precision,
                          output->result->output, &observed, arena);
    output->has_worst = true;
    output->worst = accounts[0];
    output->counts[TS_OK] = elements - observed.inexact_count;
    for (int64_t i = 0; i < observed.inexact_count; i++) {
        output->counts[accounts[i].verdict]++;
        output->worst = is_worse(&accounts[i], &output->worst) ? accounts[i] : output->worst;
    }
    locate_wrong(diagnosis, accounts, observed.inexact_count, output, arena);
    output->worst.index =
        ts_whole_index(&trial->instance, output->result->output, output->worst.index);
    output->bound_is_wide =
        output->worst.verdict == TS_SUSPECT && output->worst.bound >= fabs(output->worst.reference);
}

/* Of two that are imprecise, a user cares for the earlier: the result, and not its statistics. */
static bool is_graver(const ts_result *a, const ts_result *b) {
    return a->verdict == b->verdict ? a->verdict != TS_IMPRECISE && a->score > b->score
                                    : ts_verdict_worse(b->verdict, a->verdict) == a->verdict;
}

void ts_diagnose_outcome(const ts_kernel_set *kernel_set, const ts_trial *trial,
                         const ts_outcome *outcome, ts_arena *arena, ts_diagnosis *diagnosis) {
    *diagnosis = (ts_diagnosis){
        .kernel_set = *kernel_set, .trial = *trial, .outcome = outcome, .gravest = -1};
    for (int i = 0; i < outcome->result_count; i++) {
        ts_output_diagnosis *output = &diagnosis->outputs[i];
        output->result = &outcome->results[i];
        if (i == 0 || is_graver(output->result, &outcome->results[diagnosis->gravest])) {
            diagnosis->gravest = i;
        }
        if (outcome->status == TS_OK) {
            try_perfect(diagnosis, output, arena);
            study_elements(diagnosis, output, arena);
        }
    }
    /* An estimated bound leaves room for more than was declared, so there it may be only suspect.
     */
    if (outcome->verdict == TS_BUG || outcome->verdict == TS_IMPRECISE ||
        (outcome->verdict == TS_SUSPECT && ts_user_reference_of(trial))) {
        ts_find_undeclared_precisions(diagnosis, arena);
    }
}

bool ts_diagnose_kernel(ts_pool *pool, const ts_kernel_set *kernel_set, const ts_instance *instance,
                        ts_arena *arena, ts_diagnosis *diagnosis, ts_error *error) {
    ts_trial trial = {.instance = *instance, .twice = true};
    if (!ts_run_prepare(pool, kernel_set, error) ||
        !ts_run_trials(pool, kernel_set, &trial, 1, arena, error)) {
        return false;
    }
    ts_diagnose_outcome(kernel_set, &trial, &trial.outcomes[0], arena, diagnosis);
    return true;
}

/* A traced reference decides its outputs' shapes only as it runs. */
static bool check_shape(const ts_tensor *given, const ts_tensor *due, ts_arena *arena,
                        ts_error *error) {
    return !given->present || (due->present && ts_tensor_same_shape(given, due)) ||
           ts_fail(error, TS_BAD_INPUT, "output %s has shape %s; the reference gives %s", due->name,
                   ts_show_shape(arena, given->rank, given->shape),
                   due->present ? ts_show_shape(arena, due->rank, due->shape) : "none");
}

bool ts_diagnose_outputs(ts_pool *pool, const ts_kernel_set *kernel_set,
                         const ts_instance *instance, const ts_tensor *outputs, ts_arena *arena,
                         ts_diagnosis *diagnosis, ts_error *error) {
    ts_trial trial = {.instance = *instance};
    if (!ts_run_prepare(pool, kernel_set, error) ||
        !ts_run_trials(pool, kernel_set, &trial, 1, arena, error)) {
        return false;
    }
    ts_outcome *outcome = TS_TAKE(arena, ts_outcome, 1);
    *outcome = (ts_outcome){.status = TS_OK, .seconds = NAN, .precision = instance->precision};
    for (int i = 0; i < ts_op_output_count(kernel_set->op); i++) {
        if (!ts_trial_declined(&trial) &&
            !check_shape(&outputs[i], &trial.instance.problem.outputs[i], arena, error)) {
            return false;
        }
        outcome->outputs[i].tensor = outputs[i];
    }
    ts_assess(kernel_set, &trial, 0, outcome, arena);
    ts_diagnose_outcome(kernel_set, &trial, outcome, arena, diagnosis);
    return ts_trial_is_sound(&trial, error);
}

void ts_kernel_set_add_usual_rules(ts_kernel_set *kernel_set) {
    static const char *const usual[] = {"torch", "allclose", "decomp", "ratio", "rmse"};
    ts_error needs_a_kernel;
    for (int i = 0; i < TS_COUNT(usual); i++) {
        ts_rule rule;
        if (ts_rule_start(usual[i], &rule, &needs_a_kernel)) {
            ts_kernel_set_add_rule(kernel_set, &rule, &needs_a_kernel);
        }
    }
}

bool ts_diagnosis_breaks_a_rule(const ts_diagnosis *diagnosis) {
    for (int i = 0; diagnosis->outcome->status == TS_OK && i < diagnosis->outcome->result_count;
         i++) {
        const ts_result *result = &diagnosis->outcome->results[i];
        for (int rule = 0; rule < diagnosis->kernel_set.rule_count; rule++) {
            if (!(result->flags & TS_NO_COMPARISON) && !result->rules[rule].pass) {
                return true;
            }
        }
    }
    return false;
}
