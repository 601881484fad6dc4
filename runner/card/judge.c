#include "runner/card/judge.h"

#include "cases/footprint.h"
#include "cases/make/make.h"
#include "runner/assess.h"
#include "runner/card/self_check.h"
#include "runner/phase_timer.h"
#include "runner/runner.h"

/* A kind of case of which the CPU has confirmed the card's judgement. */
typedef struct checked_kind {
    const ts_kernel_set *kernel_set;
    ts_dtype dtype;
} checked_kind;

typedef struct judging {
    ts_pool *pool;
    const ts_card_request *request;
    ts_error *error;
    ts_card_case c;
    uint64_t input_hash;
    ts_trial trial;
    bool is_on_host; /* the trial has its inputs and its reference */
    bool checks;
    bool is_cleared, is_confirmed;
} judging;

static bool is_checked(const judging *j) {
    const ts_buffer *kinds = &j->pool->checked_on_card;
    for (int64_t i = 0; i < TS_LENGTH(kinds, checked_kind); i++) {
        const checked_kind *kind = &TS_ITEMS(kinds, checked_kind)[i];
        if (kind->kernel_set == j->request->kernel_set && kind->dtype == j->c.problem.dtype) {
            return true;
        }
    }
    return false;
}

static bool is_unbroken(const judging *j) {
    if (j->c.device->state == TS_DEVICE_BROKEN) {
        *j->error = j->c.device->why;
    }
    return j->c.device->state != TS_DEVICE_BROKEN;
}

static bool agree(const judging *j, const char *difference) {
    return !difference ||
           ts_fail(j->error, TS_SYSTEM,
                   "the card and the CPU disagree on %s of '%s'. The card is faulty, or tolsweep "
                   "has a bug, so distrust this run's results that were judged on a card. To judge "
                   "on the CPU, sweep afresh with TOLSWEEP_CARD_WORK=inf",
                   difference, ts_case_text(j->request->recipe, j->c.arena));
}

/* This takes seconds, so another job gets the turn. The case's other kernels then run from the
 * host. */
static bool make_on_host(judging *j) {
    ts_device_end(j->c.device);
    ts_phase_enter(TS_PHASE_INPUTS);
    return ts_case_make(j->request->recipe, j->c.arena, &j->trial.instance, j->error);
}

static bool solve_on_host(judging *j) {
    if (j->is_on_host) {
        return true;
    }
    if (!make_on_host(j)) {
        return false;
    }
    j->is_on_host = true;
    ts_phase_enter(TS_PHASE_REFERENCE);
    ts_problem_solve_with_screen(&j->trial.instance.problem, &j->trial.reference, j->c.arena);
    return agree(j, ts_card_case_difference(&j->c, j->input_hash, &j->trial));
}

/* The CPU judges the very bytes of this call, since a second one might not show a rare fault. */
static bool assess_on_host(judging *j, const ts_card_call *call, ts_outcome *outcome) {
    if (!solve_on_host(j)) {
        return false;
    }
    ts_card_call_fetch(call, outcome);
    if (!is_unbroken(j)) {
        return false;
    }
    ts_assess(j->request->kernel_set, &j->trial, call->row, outcome, j->c.arena);
    j->is_confirmed |= call->checks && call->is_settled && call->is_measured;
    return agree(j, ts_card_call_difference(call, outcome));
}

static bool call_on_card(judging *j, int row, int poison, ts_card_call *call) {
    ts_device_mark mark = j->c.device->next;
    *call = (ts_card_call){&j->c, j->request->kernel_set, &j->trial, row, poison, j->checks};
    bool fine = ts_card_call_kernel(call, j->pool, j->error) && is_unbroken(j);
    j->c.device->next = mark;
    return fine;
}

/* For a kernel whose call could not be made on the card. */
static bool run_from_host(judging *j, int row) {
    return solve_on_host(j) &&
           ts_run_one_kernel(j->pool, j->request->kernel_set, &j->trial, row, j->c.arena, j->error);
}

static bool same_answer(const ts_outcome *a, const ts_outcome *b) {
    bool same = a->verdict == b->verdict && a->result_count == b->result_count;
    for (int i = 0; same && i < a->result_count; i++) {
        same = a->results[i].output_hash == b->results[i].output_hash;
    }
    return same;
}

/* The runner's second look, for a kernel whose first outcome is cleared. */
static bool call_again(judging *j, int row) {
    ts_card_call second;
    if (!call_on_card(j, row, TS_OTHER_POISON, &second)) {
        return false;
    }
    if (second.resident.is_withdrawn) {
        return run_from_host(j, row);
    }
    ts_outcome outcome = second.outcome;
    if (!second.is_settled && !assess_on_host(j, &second, &outcome)) {
        return false;
    }
    if (!same_answer(&j->trial.outcomes[row], &outcome)) {
        ts_keep_worse_call(&j->trial.outcomes[row], &outcome);
    }
    return true;
}

static bool run_kernel(judging *j, int row) {
    ts_card_call call;
    if (!call_on_card(j, row, TS_POISON, &call)) {
        return false;
    }
    j->is_cleared &= call.is_settled && call.is_measured;
    if (call.resident.is_withdrawn) {
        return run_from_host(j, row);
    }
    if (!call.is_settled || (j->checks && call.is_measured)) {
        return assess_on_host(j, &call, &j->trial.outcomes[row]) &&
               ts_run_look_again(j->pool, j->request->kernel_set, &j->trial, row, j->c.arena,
                                 j->error);
    }
    j->trial.outcomes[row] = call.outcome;
    return !(j->trial.twice && call.is_measured) || call_again(j, row);
}

/* Returns whether the case now lies on the card. */
static bool solve_on_card(judging *j) {
    const ts_kernel_set *kernel_set = j->request->kernel_set;
    ts_card_case *c = &j->c;
    ts_open_kernel *kernel;
    ts_phase_enter(TS_PHASE_INPUTS);
    if (!ts_pool_open(j->pool, kernel_set->kernels[0], kernel_set->op, &kernel, j->error) ||
        !ts_device_begin(c->device, kernel->facts.card_index) ||
        !ts_card_make_inputs(c, j->request->recipe)) {
        return false;
    }
    ts_phase_enter(TS_PHASE_REFERENCE);
    c->op->solve(c);
    j->input_hash = ts_card_input_hash(c);
    /* A NaN in a mask shows only here, and its bits in the saved tensors are each side's own. */
    return c->device->state == TS_DEVICE_WELL && isfinite(c->extremes.exponent);
}

static bool judge_wholly_on_host(judging *j, ts_record *record) {
    const ts_kernel_set *kernel_set = j->request->kernel_set;
    if (!is_unbroken(j) || !make_on_host(j) ||
        !ts_run_trials(j->pool, kernel_set, &j->trial, 1, j->c.arena, j->error)) {
        return false;
    }
    *record = ts_trial_record(kernel_set, &j->trial, j->c.arena);
    return true;
}

static bool judge_kernels(judging *j, ts_record *record) {
    const ts_kernel_set *kernel_set = j->request->kernel_set;
    bool is_first = !is_checked(j);
    j->checks = j->request->checks || is_first;
    j->is_cleared = true;
    j->trial.outcomes = TS_TAKE(j->c.arena, ts_outcome, kernel_set->kernel_count);
    for (int row = 0; row < kernel_set->kernel_count; row++) {
        if (!run_kernel(j, row)) {
            return false;
        }
    }
    if (is_first && j->is_confirmed) {
        *TS_PUSH(&j->pool->checked_on_card, checked_kind) =
            (checked_kind){kernel_set, j->c.problem.dtype};
    }
    *record = ts_record_of_outcomes(kernel_set, &j->trial, j->c.arena);
    record->input_hash = j->input_hash;
    record->quantisation_error = (float)j->c.quantisation_error;
    return true;
}

bool ts_card_judge(ts_pool *pool, const ts_card_request *request, ts_arena *arena,
                   ts_record *record, bool *is_cleared, ts_error *error) {
    const ts_kernel_set *kernel_set = request->kernel_set;
    judging j = {pool,
                 request,
                 error,
                 {ts_card_op_of(kernel_set->op), &pool->judge, arena, .quantisation_error = NAN},
                 .trial = {.twice = request->twice, .screens = true}};
    *is_cleared = false;
    if (!ts_case_check_memory(request->recipe, error)) {
        return false;
    }
    ts_case_shape(request->recipe, &j.trial.instance);
    j.c.problem = j.trial.instance.problem;
    bool fine = solve_on_card(&j) ? judge_kernels(&j, record) : judge_wholly_on_host(&j, record);
    ts_device_end(&pool->judge);
    *is_cleared = fine && j.is_cleared;
    return fine && is_unbroken(&j);
}
