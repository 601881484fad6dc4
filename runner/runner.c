#include "runner/runner.h"

#include "cases/config/custom_op.h"
#include "runner/custom/reference.h"

#include "cases/sample.h"
#include "core/kernel_name.h"
#include "runner/assess.h"
#include "runner/phase_timer.h"
#include "runner/pool/optional_features.h"
#include "runner/pool/param_check.h"
#include "runner/pool/poison.h"
#include "runner/traced/solve.h"

typedef struct running {
    ts_pool *pool;
    const ts_kernel_set *kernel_set;
    ts_trial *trials;
    int count;
    bool solved;
    ts_arena *arena;
    ts_error *error;
    ts_open_kernel *kernel; /* the one whose turn it is, */
    int row;                /* and its row in the kernel set */
} running;

static bool open_at(ts_pool *pool, const ts_kernel_set *kernel_set, const char *name,
                    const char *place, ts_error *error) {
    ts_open_kernel *kernel;
    bool is_listed =
        ts_name_find(TS_NAMES(kernel_set->kernels, kernel_set->kernel_count), name) >= 0;
    if (ts_pool_open(pool, name, kernel_set->op, &kernel, error) &&
        ts_kernel_check_params(kernel, kernel_set->params, is_listed, error)) {
        return true;
    }
    return place && error->fault == TS_BAD_INPUT ? ts_fail_in(error, "%s", place) : false;
}

bool ts_run_prepare(ts_pool *pool, const ts_kernel_set *kernel_set, ts_error *error) {
    if (kernel_set->op->is_made ? !ts_exchange_open(pool, kernel_set, &(ts_exchange){0}, error)
                                : !ts_user_reference_prepare(pool, kernel_set, error)) {
        return false;
    }
    for (int i = 0; i < kernel_set->kernel_count; i++) {
        if (!open_at(pool, kernel_set, kernel_set->kernels[i],
                     kernel_set->places ? kernel_set->places[i] : NULL, error)) {
            return false;
        }
    }
    const char *place = kernel_set->against_place ? kernel_set->against_place : "against";
    return ts_kernel_set_against(kernel_set) != TS_AGAINST_KERNEL ||
           open_at(pool, kernel_set, kernel_set->against, place, error);
}

static void solve_all(void *context) {
    running *r = context;
    ts_phase before = ts_phase_enter(TS_PHASE_REFERENCE);
    for (int i = 0; !r->solved && i < r->count; i++) {
        ts_trial *trial = &r->trials[i];
        (trial->screens ? ts_problem_solve_with_screen
                        : ts_problem_solve)(&trial->instance.problem, &trial->reference, r->arena);
    }
    r->solved = true;
    ts_phase_enter(before);
}

static bool call(running *r, const ts_trial *trials, int count, int poison,
                 ts_outcome *const *outcomes) {
    ts_calls calls = {trials, count, r->kernel_set->timeout, poison, solve_all, r};
    ts_phase_enter(TS_PHASE_KERNEL);
    return ts_pool_call(r->pool, r->kernel, &calls, outcomes, r->arena, r->error);
}

static void flag(ts_outcome *outcome, unsigned flags) {
    for (int i = 0; i < outcome->result_count; i++) {
        outcome->results[i].flags |= flags;
    }
}

static bool strayed(const ts_outcome *outcome) {
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (outcome->faults[i] == TS_WROTE_OUTSIDE || outcome->faults[i] == TS_CHANGED_INPUT) {
            return true;
        }
    }
    return false;
}

static bool poison_is_nan(ts_dtype dtype) {
    uint64_t element;
    return isnan(ts_load(dtype, memset(&element, TS_POISON, sizeof element), 0));
}

static bool may_be_unwritten(const ts_outcome *outcome) {
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &outcome->outputs[i].tensor;
        if (outcome->poisoned[i] ||
            (output->present && (outcome->has_nan || !poison_is_nan(output->dtype)) &&
             ts_holds_poison(output, NULL))) {
            return true;
        }
    }
    return false;
}

static bool left_unwritten(const ts_trial *trial, const ts_outcome *first, const ts_outcome *second,
                           int output) {
    const ts_tensor *before = &first->outputs[output].tensor;
    const ts_tensor *after = &second->outputs[output].tensor;
    if (trial->instance.sample) {
        return first->poisoned[output] && second->poisoned[output] &&
               before->dtype == after->dtype &&
               ts_poison_maps_meet(first->poisoned[output], second->poisoned[output],
                                   ts_tensor_count(&trial->instance.sample->whole.outputs[output]));
    }
    return before->present && after->present && before->dtype == after->dtype &&
           ts_holds_poison(before, after);
}

static bool mark_unwritten(const ts_trial *trial, ts_outcome *first, const ts_outcome *second) {
    bool any = false;
    for (int i = 0; second->status == TS_OK && i < TS_MAX_OUTPUTS; i++) {
        if (left_unwritten(trial, first, second, i)) {
            first->outputs[i].tensor.present = 1;
            first->faults[i] = first->faults[i] ? first->faults[i] : TS_UNWRITTEN;
            any = true;
        }
    }
    return any;
}

static bool same_answer(const ts_outcome *a, const ts_outcome *b) {
    bool same = a->status == b->status;
    for (int i = 0; same && i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *x = &a->outputs[i].tensor;
        const ts_tensor *y = &b->outputs[i].tensor;
        same = x->present == y->present && a->faults[i] == b->faults[i] &&
               (!x->present ||
                (x->dtype == y->dtype && memcmp(x->data, y->data, ts_tensor_bytes(x)) == 0));
    }
    return same;
}

void ts_keep_worse_call(ts_outcome *first, const ts_outcome *second) {
    bool repeats = first->verdict != TS_BUG || second->verdict == TS_BUG;
    if (ts_verdict_is_finding(second->verdict, false) && first->verdict != TS_BUG) {
        *first = *second;
    }
    flag(first, TS_NONDETERMINISTIC | (repeats ? 0 : TS_DID_NOT_REPEAT));
}

/* Calls the kernel again, alone. */
static bool second_look(running *r, const ts_trial *trial, ts_outcome *first) {
    ts_mark mark = ts_arena_mark(r->arena);
    ts_outcome second;
    if (!call(r, trial, 1, TS_OTHER_POISON, &(ts_outcome *){&second})) {
        return false;
    }
    if (mark_unwritten(trial, first, &second)) {
        ts_assess(r->kernel_set, trial, r->row, first, r->arena);
        return true;
    }
    if (same_answer(first, &second)) {
        ts_arena_rewind(r->arena, mark);
        return true;
    }
    ts_assess(r->kernel_set, trial, r->row, &second, r->arena);
    ts_keep_worse_call(first, &second);
    return true;
}

static bool look_again(running *r, const ts_trial *trial, ts_outcome *outcome) {
    bool again = outcome->status == TS_OK &&
                 (trial->twice || outcome->verdict == TS_BUG || may_be_unwritten(outcome));
    if (again && !second_look(r, trial, outcome)) {
        return false;
    }
    ts_note_parted_dims(r->kernel, &trial->instance.problem, outcome, r->arena);
    return true;
}

static bool run_batch(running *r, const ts_trial *trials, int count, ts_outcome *const *outcomes);

/* A stray write may have landed on any call of the batch, so each is run again alone. If none then
 * strays, the evidence from the batch is all there is: it is kept, and marked. */
static bool run_apart(running *r, const ts_trial *trials, int count, ts_outcome *const *outcomes) {
    ts_outcome *together = TS_TAKE(r->arena, ts_outcome, count);
    bool repeats = false;
    for (int i = 0; i < count; i++) {
        together[i] = *outcomes[i];
        if (!run_batch(r, &trials[i], 1, &outcomes[i])) {
            return false;
        }
        repeats |= strayed(outcomes[i]);
    }
    for (int i = 0; !repeats && i < count; i++) {
        if (strayed(&together[i])) {
            *outcomes[i] = together[i];
            ts_assess(r->kernel_set, &trials[i], r->row, outcomes[i], r->arena);
            flag(outcomes[i], TS_DID_NOT_REPEAT);
        }
    }
    return true;
}

static bool run_batch(running *r, const ts_trial *trials, int count, ts_outcome *const *outcomes) {
    if (!call(r, trials, count, TS_POISON, outcomes)) {
        return false;
    }
    for (int i = 0; count > 1 && i < count; i++) {
        if (strayed(outcomes[i])) {
            return run_apart(r, trials, count, outcomes);
        }
    }
    for (int i = 0; i < count; i++) {
        ts_assess(r->kernel_set, &trials[i], r->row, outcomes[i], r->arena);
        if (!look_again(r, &trials[i], outcomes[i])) {
            return false;
        }
    }
    return true;
}

/* Each trial has one outcome more than the kernel set has kernels, for an unlisted `against`. */
static bool run_kernel(running *r, const char *name, int row) {
    ts_outcome **outcomes = ts_arena_take(r->arena, (size_t)r->count, sizeof(void *));
    for (int i = 0; i < r->count; i++) {
        outcomes[i] = &r->trials[i].outcomes[row];
    }
    r->row = row;
    if (r->kernel_set->op->is_made && ts_trial_declined(r->trials)) {
        *outcomes[0] = (ts_outcome){0};
        ts_assess(r->kernel_set, r->trials, row, outcomes[0], r->arena);
        return true;
    }
    return ts_pool_open(r->pool, name, r->kernel_set->op, &r->kernel, r->error) &&
           run_batch(r, r->trials, r->count, outcomes);
}

bool ts_run_one_kernel(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial, int row,
                       ts_arena *arena, ts_error *error) {
    running r = {pool, kernel_set, trial, 1, true, arena, error};
    return run_kernel(&r, kernel_set->kernels[row], row);
}

bool ts_run_look_again(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial, int row,
                       ts_arena *arena, ts_error *error) {
    running r = {pool, kernel_set, trial, 1, true, arena, error, .row = row};
    return ts_pool_open(pool, kernel_set->kernels[row], kernel_set->op, &r.kernel, error) &&
           look_again(&r, trial, &trial->outcomes[row]);
}

static int baseline_row(const ts_kernel_set *kernel_set) {
    if (ts_kernel_set_against(kernel_set) != TS_AGAINST_KERNEL) {
        return -1;
    }
    int row =
        ts_name_find(TS_NAMES(kernel_set->kernels, kernel_set->kernel_count), kernel_set->against);
    return row < 0 ? kernel_set->kernel_count : row;
}

static bool run_together(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trials,
                         int count, ts_arena *arena, ts_error *error) {
    running r = {pool, kernel_set, trials, count, .arena = arena, .error = error};
    int baseline = baseline_row(kernel_set);
    r.solved = ts_custom_of(kernel_set->op) != NULL;
    for (int i = 0; i < count; i++) {
        trials[i].outcomes =
            TS_TAKE(arena, ts_outcome, ts_max(kernel_set->kernel_count, baseline + 1));
        trials[i].baseline = NULL;
    }
    if (count > 0 && baseline >= 0 && !run_kernel(&r, kernel_set->against, baseline)) {
        return false;
    }
    for (int i = 0; baseline >= 0 && i < count; i++) {
        trials[i].baseline = &trials[i].outcomes[baseline];
    }
    for (int row = 0; count > 0 && row < kernel_set->kernel_count; row++) {
        if (row != baseline && !run_kernel(&r, kernel_set->kernels[row], row)) {
            return false;
        }
    }
    solve_all(&r);
    for (int i = 0; i < count; i++) {
        if (!ts_trial_is_sound(&trials[i], error)) {
            return false;
        }
    }
    return true;
}

static bool solve_alone(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial,
                        ts_arena *arena, ts_error *error) {
    ts_phase_enter(TS_PHASE_REFERENCE);
    if (kernel_set->op->is_made) {
        return ts_traced_solve(pool, kernel_set, trial, arena, error);
    }
    return ts_traced_solve_declared(pool, kernel_set, trial, arena) ||
           ts_user_reference_solve(pool, kernel_set, trial, 1, arena, error);
}

bool ts_run_trials(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trials, int count,
                   ts_arena *arena, ts_error *error) {
    const ts_custom *custom = ts_custom_of(kernel_set->op);
    if (!custom || !ts_kernel_is_of(custom->reference, "torch")) {
        return (!custom ||
                ts_user_reference_solve(pool, kernel_set, trials, count, arena, error)) &&
               run_together(pool, kernel_set, trials, count, arena, error);
    }
    /* The worker of a traced reference holds one case at a time. */
    for (int i = 0; i < count; i++) {
        if (!solve_alone(pool, kernel_set, &trials[i], arena, error) ||
            !run_together(pool, kernel_set, &trials[i], 1, arena, error)) {
            return false;
        }
    }
    return true;
}
