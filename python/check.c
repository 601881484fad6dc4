/* The judge's side of tolsweep.check, whose reference is traced in the caller's own process. */
#include "python/library.h"
#include "runner/assess.h"
#include "runner/traced/traced.h"

static void *ask_caller(const ts_traced *traced, ts_question question, ts_arena *arena) {
    ts_answerer *answer = *(ts_answerer **)traced->context;
    void *room = ts_arena_take(arena, question.answer_size, 1);
    const char *request = ts_json_finish(json_incref(question.request), arena);
    if (traced->breakdown->fault ||
        !answer(request, question.payload, (int64_t)question.payload_size, room,
                (int64_t)question.answer_size)) {
        ts_error_set(traced->breakdown, TS_INTERNAL, "the reference's bound could not be traced");
        return NULL;
    }
    return room;
}

/* The storage dtype, and the precision's keys. */
static bool read_settings(const ts_file_overrides *overrides, ts_instance *instance,
                          ts_error *error) {
    for (int i = 0; i < overrides->setting_count; i++) {
        const ts_metadatum *setting = &overrides->settings[i];
        const char *key = ts_after(setting->key, "precision.");
        if (key ? !ts_precision_set(&instance->precision, key, setting->value, error)
                : !ts_storage_dtype_parse(setting->value, &instance->problem.dtype, error)) {
            return false;
        }
    }
    return true;
}

static bool read_trial(const ts_given_case *given, ts_op *op, ts_trial *trial, ts_error *error) {
    ts_problem *problem = &trial->instance.problem;
    int inputs = (int)given->tensor_count - 2;
    problem->op = op;
    for (int i = 0; i <= inputs; i++) {
        ts_tensor *tensor = i < inputs ? &problem->inputs[i] : &problem->outputs[0];
        tensor->name = given->tensors[i].name;
        (i < inputs ? &op->inputs[i] : &op->outputs[0])->name = tensor->name;
        if (!ts_given_tensor_read(&given->tensors[i], tensor, error)) {
            return false;
        }
    }
    trial->reference.values[0] = given->tensors[inputs + 1].data;
    return true;
}

static bool judge(ts_judging *judging, const ts_trial *trial, ts_error *error) {
    ts_kernel_set kernel_set;
    judging->file.instance = trial->instance;
    if (!ts_judging_kernel_set(judging, &kernel_set, error)) {
        return false;
    }
    ts_outcome *outcome = TS_TAKE(judging->arena, ts_outcome, 1);
    *outcome = (ts_outcome){TS_OK, .seconds = NAN, .precision = trial->instance.precision};
    outcome->outputs[0].tensor = trial->instance.problem.outputs[0];
    ts_assess(&kernel_set, trial, 0, outcome, judging->arena);
    ts_diagnose_outcome(&kernel_set, trial, outcome, judging->arena, &judging->diagnosis);
    return ts_judging_explain(judging, error);
}

const char *ts_python_check(ts_session *session, const ts_given_case *given, ts_answerer *answer) {
    ts_error *error = &session->error;
    ts_judging judging;
    ts_error breakdown = {0};
    ts_op op = {.name = "check", .is_made = true, .multiplies_matrices = true};
    ts_traced traced = {ask_caller, (void *)&answer, .breakdown = &breakdown};
    ts_trial trial = {.reference = {.kept = &traced, .estimate = ts_traced_bound}};
    bool judged = ts_session_start_judging(session, given, &judging) &&
                  read_settings(&judging.overrides, &trial.instance, error) &&
                  read_trial(given, &op, &trial, error) && judge(&judging, &trial, error);
    return judged ? ts_json_finish(ts_judging_json(&judging), &session->arena) : NULL;
}
