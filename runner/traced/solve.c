#include "runner/traced/solve.h"

#include "cases/config/made_op.h"
#include "cases/mutated.h"
#include "core/kernel_name.h"
#include "runner/traced/made_inputs.h"

#include <inttypes.h>
#include <stdatomic.h>

/* All that it takes to solve a case again, once the worker has let it go. */
typedef struct solving {
    ts_exchange exchange;
    ts_device device;
    int64_t number;
    uint64_t seed;
    ts_problem problem;
} solving;

static json_t *option_json(const ts_option_spec *option, double value) {
    if (option->kind != TS_CHOICE) {
        return json_pack("[ss]", option->kind == TS_REAL ? "real" : "whole",
                         ts_option_show(option, value).text);
    }
    return json_pack("[ss]", "choice", option->choices[(int)value]);
}

/* A declared op's reference is called by keyword, and its outputs have the op's names. */
static json_t *declaration_json(const ts_problem *problem) {
    const ts_op *op = problem->op;
    json_t *options = json_object();
    json_t *outputs = json_array();
    json_t *codes = json_array();
    for (int i = 0; i < ts_op_option_count(op); i++) {
        json_t *option = option_json(&op->options[i], problem->options[i]);
        json_array_append_new(option, json_boolean(problem->options[i] == op->options[i].usual));
        json_object_set_new(options, op->options[i].name, option);
    }
    for (int i = 0; i < ts_op_output_count(op); i++) {
        json_array_append_new(outputs, ts_form_json(&problem->outputs[i]));
    }
    for (int i = 0; i < ts_op_input_count(op); i++) {
        if (op->inputs[i].role == TS_TARGET) {
            json_array_append_new(codes, json_string(op->inputs[i].name));
        }
    }
    return json_pack("{so so so}", "options", options, "outputs", outputs, "codes", codes);
}

static bool ask_to_solve(const solving *s, ts_arena *arena, ts_reply *reply, ts_error *error) {
    ts_question question = {.answer_size = TS_TRACED_TEXT};
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &s->problem.inputs[i];
        question.payload_size += input->present ? ts_parcel_bytes(input) : 0;
    }
    char *payload = TS_ZEROS(arena, char, question.payload_size);
    json_t *forms = json_array();
    for (size_t i = 0, at = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &s->problem.inputs[i];
        if (input->present) {
            json_t *form = ts_form_json(input);
            json_object_set_new(form, "at", json_integer((json_int_t)at));
            json_array_append_new(forms, form);
            memcpy(payload + at, input->data, ts_tensor_bytes(input));
            at += ts_parcel_bytes(input);
        }
    }
    question.payload = payload;
    question.request =
        json_pack("{ss sI so ss ss so}", "do", "solve", "number", (json_int_t)s->number, "seed",
                  json_sprintf("%" PRIu64, s->seed), "device", ts_device_names[s->device], "dtype",
                  ts_formats[s->problem.dtype].torch_name, "inputs", forms);
    if (!s->problem.op->is_made) {
        json_object_set_new(question.request, "declared", declaration_json(&s->problem));
    }
    bool asked = ts_exchange_ask(&s->exchange, question, arena, reply, error);
    json_decref(question.request);
    return asked;
}

static void *ask_worker(const ts_traced *traced, ts_question question, ts_arena *arena) {
    const solving *s = traced->context;
    ts_error *error = traced->breakdown;
    ts_reply reply = {0};
    json_object_set_new(question.request, "number", json_integer(s->number));
    if (error->fault) {
        return NULL;
    }
    ts_error failure;
    bool asked = ts_exchange_ask(&s->exchange, question, arena, &reply, &failure);
    if (asked && reply.declined) {
        asked = ask_to_solve(s, arena, &reply, &failure) &&
                ts_exchange_ask(&s->exchange, question, arena, &reply, &failure) &&
                (reply.answer || ts_fail(&failure, TS_BAD_INPUT, "%s", reply.declined));
    }
    if (!asked) {
        *error = failure;
        ts_error_prefix(error, "while bounding the errors of %s", s->problem.op->name);
    }
    return asked ? reply.answer : NULL;
}

static bool take_solution(const solving *s, const json_t *answer, ts_trial *trial, ts_arena *arena,
                          ts_error *error) {
    ts_problem *problem = &trial->instance.problem;
    const json_t *forms = json_object_get(answer, "outputs");
    ts_tensor exact[TS_MAX_OUTPUTS] = {0};
    ts_tensor *parcel[TS_MAX_OUTPUTS + 1];
    int count = (int)ts_min((int64_t)json_array_size(forms), TS_MAX_OUTPUTS);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        problem->outputs[i].present = 0;
        trial->instance.outputs[i] = (ts_placement){0};
    }
    for (int i = 0, row; i < count; i++) {
        const json_t *form = json_array_get(forms, (size_t)i);
        if (!ts_form_find(form, TS_ALL_NAMES(problem->op->outputs), &row, error) ||
            !ts_form_read(form, &problem->outputs[row], error)) {
            return false;
        }
        exact[row] = problem->outputs[row];
        exact[row].dtype = TS_F64;
        parcel[i] = &exact[row];
    }
    const json_t *upstream = json_object_get(answer, "upstream");
    parcel[count] = &problem->inputs[ts_made_upstream(problem->op)];
    if ((upstream && !ts_form_read(upstream, parcel[count++], error)) ||
        !ts_exchange_fetch(&s->exchange, parcel, count, arena, error)) {
        return false;
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        trial->reference.values[i] = exact[i].data;
    }
    return true;
}

/* A kernel may change the inputs that its reference does. */
static void allow_updates(ts_instance *instance) {
    const ts_op *op = instance->problem.op;
    for (int i = 0; i < ts_op_output_count(op); i++) {
        const char *updated = ts_after(op->outputs[i].name, "new_");
        int input = updated ? ts_name_find(TS_ALL_NAMES(op->inputs), updated) : -1;
        instance->mutated |= input >= 0 && instance->problem.outputs[i].present ? 1U << input : 0;
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        if (instance->problem.inputs[i].present && (instance->mutated >> i & 1)) {
            ts_place_for_writing(&instance->problem.inputs[i], &instance->inputs[i]);
        }
    }
}

static bool solve(solving *s, ts_trial *trial, ts_traced *traced, ts_arena *arena,
                  ts_error *error) {
    const ts_case *recipe = trial->instance.unmade;
    ts_reply reply;
    s->problem = trial->instance.problem;
    if (!ask_to_solve(s, arena, &reply, error)) {
        /* A reference may well refuse values that its author's own function never makes. */
        bool is_ours = error->fault == TS_BAD_INPUT && recipe && ts_case_varies_values(recipe);
        traced->declined = ts_arena_format(arena, "%s", error->message);
        return is_ours;
    }
    if (reply.declined) {
        traced->declined = reply.declined;
        return true;
    }
    json_t *answer = json_loadb(reply.answer, strnlen(reply.answer, TS_TRACED_TEXT), 0, NULL);
    traced->is_estimated = json_is_true(json_object_get(answer, "is_estimated"));
    bool solved = take_solution(s, answer, trial, arena, error);
    json_decref(answer);
    s->problem = trial->instance.problem;
    allow_updates(&trial->instance);
    return solved;
}

static ts_traced *start(const ts_pool *pool, uint64_t seed, ts_arena *arena) {
    static _Atomic int64_t cases_solved;
    solving *s = TS_TAKE(arena, solving, 1);
    *s = (solving){.device = pool->settings.device, .number = cases_solved++, .seed = seed};
    ts_traced *traced = TS_TAKE(arena, ts_traced, 1);
    *traced = (ts_traced){ask_worker, s, .breakdown = TS_ZEROS(arena, ts_error, 1)};
    return traced;
}

bool ts_traced_solve(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial,
                     ts_arena *arena, ts_error *error) {
    const ts_case *recipe = trial->instance.unmade;
    ts_traced *traced = start(pool, recipe ? recipe->seed : 0, arena);
    solving *s = traced->context;
    trial->reference = (ts_reference){.kept = traced, .estimate = ts_traced_bound};
    if (!ts_exchange_open(pool, kernel_set, &s->exchange, error)) {
        return false;
    }
    bool solved = (!recipe || ts_make_inputs(&s->exchange, s->device, &trial->instance, arena,
                                             &traced->declined, error)) &&
                  (traced->declined || solve(s, trial, traced, arena, error));
    trial->instance.unmade = NULL;
    return solved || (recipe && ts_fail_in(error, "%s", ts_case_text(recipe, arena)));
}

bool ts_traced_solve_declared(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial,
                              ts_arena *arena) {
    ts_traced *traced = start(pool, 0, arena);
    solving *s = traced->context;
    ts_error unused;
    ts_reply reply;
    s->device = TS_CPU; /* where such a reference is promised to run */
    s->problem = trial->instance.problem;
    if (!ts_exchange_open(pool, kernel_set, &s->exchange, &unused) ||
        !ask_to_solve(s, arena, &reply, &unused) || reply.declined) {
        return false;
    }
    int count = ts_op_output_count(kernel_set->op);
    ts_tensor exact[TS_MAX_OUTPUTS];
    ts_tensor *parcel[TS_MAX_OUTPUTS];
    for (int i = 0; i < count; i++) {
        exact[i] = s->problem.outputs[i];
        exact[i].dtype = TS_F64;
        parcel[i] = &exact[i];
    }
    if (!ts_exchange_fetch(&s->exchange, parcel, count, arena, &unused)) {
        return false;
    }
    trial->reference = (ts_reference){.kept = traced, .estimate = ts_traced_bound};
    for (int i = 0; i < count; i++) {
        trial->reference.values[i] = exact[i].data;
    }
    return true;
}
