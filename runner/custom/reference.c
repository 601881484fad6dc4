#include "runner/custom/reference.h"

#include "cases/config/custom_op.h"
#include "kernels/ops/math/vector.h"
#include "runner/custom/estimated_bound.h"
#include "runner/pool/param_check.h"
#include "runner/pool/poison.h"

#include <inttypes.h>

ts_problem ts_problem_in(const ts_problem *problem, ts_dtype dtype, ts_arena *arena) {
    ts_problem copy = *problem;
    copy.dtype = dtype;
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        const ts_operand *output = &problem->op->outputs[i];
        copy.outputs[i].dtype = output->is_integer ? output->integer_dtype : dtype;
    }
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        const ts_tensor *from = &problem->inputs[i];
        ts_tensor *to = &copy.inputs[i];
        to->dtype = problem->op->inputs[i].role == TS_TARGET ? TS_F64 : dtype;
        *to = ts_tensor_new_like(to, arena);
        double run[TS_RUN];
        for (int64_t first = 0, total = ts_tensor_count(from); first < total; first += TS_RUN) {
            int64_t count = ts_min(TS_RUN, total - first);
            ts_load_f64(from->dtype, from->data, first, count, run);
            ts_store_f64(to->dtype, to->data, first, count, run);
        }
    }
    return copy;
}

static bool open_reference(ts_pool *pool, const ts_kernel_set *kernel_set, ts_user_reference *user,
                           ts_error *error) {
    const ts_custom *custom = ts_custom_of(kernel_set->op);
    *user = (ts_user_reference){.pool = ts_pool_references(pool, custom->folder),
                                .timeout = kernel_set->timeout};
    return ts_pool_open(user->pool, custom->reference, kernel_set->op, &user->kernel, error) ||
           ts_fail_in(error, "%s: the reference of %s", custom->place, kernel_set->op->name);
}

bool ts_user_reference_prepare(ts_pool *pool, const ts_kernel_set *kernel_set, ts_error *error) {
    ts_user_reference user;
    return !ts_custom_of(kernel_set->op) ||
           (open_reference(pool, kernel_set, &user, error) &&
            ts_kernel_check_params(user.kernel, NULL, false, error));
}

/* Why what came back cannot serve as a reference, or NULL. */
static const char *flaw_of(const ts_op *op, const ts_outcome *outcome, ts_arena *arena) {
    if (outcome->status != TS_OK) {
        return outcome->message ? outcome->message : "it gave no reason";
    }
    for (int i = 0; i < ts_op_output_count(op); i++) {
        const ts_tensor *output = &outcome->outputs[i].tensor;
        if (outcome->faults[i]) {
            return outcome->faults[i] == TS_CHANGED_INPUT ? "it changed an input"
                                                          : "it wrote outside its output";
        }
        if (!output->present) {
            return ts_arena_format(arena, "it left out the output %s", op->outputs[i].name);
        }
    }
    return NULL;
}

/* Poison is a NaN that arithmetic does not make from others, so here it is an unwritten element
 * unless an input held a NaN. */
static const char *gap_in(const ts_problem *problem, const ts_outcome *outcome, ts_arena *arena) {
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        if (!ts_run_is_finite(problem->inputs[i].data, ts_tensor_count(&problem->inputs[i]))) {
            return NULL;
        }
    }
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        if (!problem->op->outputs[i].is_integer &&
            ts_holds_poison(&outcome->outputs[i].tensor, NULL)) {
            return ts_arena_format(arena, "it left part of %s unwritten", problem->outputs[i].name);
        }
    }
    return NULL;
}

static bool fail_reference(const ts_problem *problem, ts_verdict status, const char *flaw,
                           ts_arena *arena, ts_error *error) {
    const ts_op *op = problem->op;
    ts_buffer shape = {0};
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        ts_buffer_print(&shape, " %s=%" PRId64, op->dims[i].name, problem->dims[i]);
    }
    for (int i = 0; i < ts_op_option_count(op); i++) {
        ts_buffer_print(&shape, " %s=%s", op->options[i].name,
                        ts_option_show(&op->options[i], problem->options[i]).text);
    }
    const char *how = status == TS_CRASH ? "crashed" : status == TS_TIMEOUT ? "hung" : "failed";
    return ts_fail(error, TS_BAD_INPUT,
                   "the reference of %s, %.300s, %s on fp64 inputs with%s, so no kernel can be "
                   "judged there. Mend it, or have it decline such cases (return NotImplemented, "
                   "or TS_DECLINED): %s",
                   op->name, ts_custom_of(op)->reference, how,
                   (const char *)ts_buffer_finish(&shape, arena), flaw);
}

/* Pages that no verdict needs are never touched. */
static ts_estimates *reserve_estimates(const ts_problem *problem, ts_arena *arena) {
    ts_estimates *estimates = TS_ZEROS(arena, ts_estimates, 1);
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        int64_t count = ts_tensor_count(&problem->outputs[i]);
        estimates->rough[i] = TS_TAKE(arena, double, count);
        estimates->fine[i] = TS_TAKE(arena, ts_error_bound, count);
    }
    return estimates;
}

static bool call(const ts_user_reference *user, const ts_problem *problem, ts_outcome *outcome,
                 ts_arena *arena, ts_error *error) {
    ts_trial trial = {.instance.problem = *problem};
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        const ts_operand *input = &problem->op->inputs[i];
        if (input->role == TS_TARGET) {
            ts_tensor_recast(&trial.instance.problem.inputs[i], input->integer_dtype, arena);
        }
    }
    ts_calls calls = {&trial, 1, user->timeout, TS_POISON};
    return ts_pool_call(user->pool, user->kernel, &calls, &outcome, arena, error);
}

static void take_answer(const ts_op *op, const ts_outcome *outcome, ts_reference *answer,
                        ts_arena *arena) {
    for (int i = 0; i < ts_op_output_count(op); i++) {
        const ts_tensor *output = &outcome->outputs[i].tensor;
        answer->values[i] = output->data;
        if (output->dtype != TS_F64) {
            answer->values[i] = TS_TAKE(arena, double, ts_tensor_count(output));
            ts_load_f64(output->dtype, output->data, 0, ts_tensor_count(output), answer->values[i]);
        }
    }
}

static bool solve(ts_user_reference *user, ts_trial *trial, ts_arena *arena, ts_error *error) {
    const ts_problem *problem = &trial->instance.problem;
    ts_problem wide = ts_problem_in(problem, TS_F64, arena);
    ts_outcome outcome;
    if (!call(user, &wide, &outcome, arena, error)) {
        return false;
    }
    trial->reference = (ts_reference){.kept = user};
    const char *flaw = flaw_of(problem->op, &outcome, arena);
    flaw = flaw ? flaw : gap_in(&wide, &outcome, arena);
    if (outcome.status == TS_UNSUPPORTED) {
        user->declined = ts_arena_format(arena, "the op's reference declined it: %s", flaw);
        return true;
    }
    if (flaw) {
        return fail_reference(problem, outcome.status, flaw, arena, error);
    }
    take_answer(problem->op, &outcome, &trial->reference, arena);
    user->estimates = reserve_estimates(problem, arena);
    return true;
}

bool ts_user_reference_solve(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trials,
                             int count, ts_arena *arena, ts_error *error) {
    for (int i = 0; i < count; i++) {
        ts_user_reference *user = TS_TAKE(arena, ts_user_reference, 1);
        if (!open_reference(pool, kernel_set, user, error)) {
            return false;
        }
        user->breakdown = TS_ZEROS(arena, ts_error, 1);
        if (!solve(user, &trials[i], arena, error)) {
            return false;
        }
        trials[i].reference.estimate = ts_estimated_bound;
    }
    return true;
}

const ts_user_reference *ts_user_reference_of(const ts_trial *trial) {
    return trial->reference.estimate == ts_estimated_bound ? trial->reference.kept : NULL;
}

bool ts_user_reference_ask(const ts_user_reference *user, const ts_problem *problem,
                           ts_reference *answer, ts_arena *arena) {
    ts_outcome outcome;
    ts_error error;
    if (user->breakdown->fault) {
        return false;
    }
    if (!call(user, problem, &outcome, arena, &error)) {
        *user->breakdown = error;
        return false;
    }
    if (flaw_of(problem->op, &outcome, arena)) {
        return false;
    }
    take_answer(problem->op, &outcome, answer, arena);
    return true;
}
