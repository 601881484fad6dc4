#include "fuzz/search/still_fails.h"

#include "cases/config/wild.h"
#include "core/system.h"
#include "fuzz/search/severity.h"
#include "runner/assess.h"
#include "runner/runner.h"

#include <math.h>

/* The tries of one ts_still_fails_any cost about this much work, for each kind of reroll. */
static const double REROLL_WORK[] = {
    [TS_OTHER_SEEDS] = 8000, [TS_PLAIN_FILLS] = 10000, [TS_WILD_FILLS] = 40000};

bool ts_predicate_is_spent(const ts_predicate *predicate) {
    return predicate->broken || predicate->questions_left <= 0 || ts_now() > predicate->deadline ||
           ts_job_should_stop(predicate->job);
}

static bool is_large_enough(const ts_predicate *predicate, const ts_trial *trial, int output) {
    return predicate->least_size == 0 ||
           ts_error_size(trial, ts_outcome_result(&trial->outcomes[0], output),
                         &predicate->job->arena) >= predicate->least_size;
}

static bool recurs(const ts_predicate *predicate, const ts_trial *trial, unsigned *outputs) {
    if (ts_signature_recurs(predicate->kernel_set, trial, &predicate->signature, outputs) &&
        is_large_enough(predicate, trial, predicate->signature.output)) {
        return true;
    }
    ts_signature other;
    return predicate->is_lenient &&
           ts_signature_read(predicate->kernel_set, trial, 0, &predicate->job->arena, &other) &&
           ts_signatures_are_akin(&other, &predicate->signature) &&
           other.size >= predicate->least_size;
}

/* An output that failed under a layout which shrinking has since removed may be another fault's. */
static void note_outputs(ts_predicate *predicate, const ts_fuzz_case *fuzz_case,
                         const ts_problem *problem, unsigned outputs) {
    unsigned strided = 0;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        strided |= (unsigned)ts_case_is_strided(&fuzz_case->recipe, problem, i) << i;
    }
    predicate->outputs = outputs | (strided == predicate->strided ? predicate->outputs : 0);
    predicate->strided = strided;
}

bool ts_fails_once(ts_predicate *predicate, const ts_fuzz_case *fuzz_case) {
    ts_arena *arena = &predicate->job->arena;
    ts_mark mark = ts_arena_mark(arena);
    ts_trial trial = {0};
    ts_error refusal;
    unsigned outputs = 0;
    bool fails = false;
    if (!predicate->broken && ts_fuzz_case_make(fuzz_case, arena, &trial.instance, &refusal)) {
        predicate->work += ts_case_work(&fuzz_case->recipe);
        predicate->broken = !ts_run_trials(predicate->pool, predicate->kernel_set, &trial, 1, arena,
                                           predicate->error);
        predicate->answers += !predicate->broken && trial.outcomes[0].status != TS_UNSUPPORTED;
        fails = !predicate->broken && recurs(predicate, &trial, &outputs);
    }
    if (fails) {
        note_outputs(predicate, fuzz_case, &trial.instance.problem, outputs);
    }
    if (fails && predicate->seen) {
        ts_signature signature = predicate->signature;
        signature.outputs = outputs;
        ts_buffer_clear(predicate->seen);
        ts_failure_add(predicate->kernel_set, &trial, fuzz_case, &signature, arena,
                       predicate->seen);
    }
    ts_arena_rewind(arena, mark);
    return fails;
}

static void restart(ts_predicate *predicate) {
    ts_pool_close(predicate->pool);
    if (predicate->predecessor) {
        ts_predicate unrecorded = *predicate;
        unrecorded.seen = NULL;
        ts_fails_once(&unrecorded, predicate->predecessor);
        predicate->broken = unrecorded.broken;
    }
}

bool ts_still_fails(ts_predicate *predicate, const ts_fuzz_case *fuzz_case) {
    if (ts_predicate_is_spent(predicate) || !ts_space_holds(predicate->suite, fuzz_case)) {
        return false;
    }
    predicate->questions_left--;
    if (predicate->restarts) {
        restart(predicate);
    }
    for (int call = 0; call < predicate->calls && ts_now() <= predicate->deadline; call++) {
        if (ts_fails_once(predicate, fuzz_case)) {
            return true;
        }
    }
    return false;
}

ts_fill ts_fill_for(const ts_op *op, int input, ts_fill fill) {
    return ts_fill_with_sign(&op->inputs[input], fill);
}

/* An input that holds a NaN or an infinity keeps its fill, since nothing finite stands for that. */
static void refill(const ts_suite *suite, bool wild, ts_random *random, ts_fuzz_case *fuzz_case) {
    static const ts_fill plain[] = {{TS_NORMAL, 0, 1}, {TS_NORMAL, 0, 1}, {TS_UNIFORM, 0, 1}};
    static const ts_wildness tame = {0};
    const ts_op *op = suite->kernel_set.op;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        if (!ts_space_is_free(suite, i) || ts_fuzz_case_has_nonfinite(fuzz_case, i) ||
            ts_random_chance(random, 0.25)) {
            continue;
        }
        ts_case drawn = fuzz_case->recipe;
        drawn.fills[i] = ts_fill_for(op, i, TS_PICK(random, plain));
        if (wild) {
            ts_wild_input(&tame, i, random, &drawn);
        }
        if (drawn.fills[i].where == TS_NOWHERE || isfinite(drawn.fills[i].special)) {
            ts_fuzz_case_refill(fuzz_case, i, &drawn.fills[i]);
        }
    }
}

bool ts_still_fails_any(ts_predicate *predicate, ts_fuzz_case *fuzz_case, ts_reroll reroll) {
    if (!ts_space_holds(predicate->suite, fuzz_case)) {
        return false;
    }
    if (ts_still_fails(predicate, fuzz_case)) {
        return true;
    }
    bool is_dear = predicate->restarts || predicate->calls > 1;
    double tries = REROLL_WORK[reroll] / ts_case_work(&fuzz_case->recipe) / (is_dear ? 8 : 1);
    ts_random random = ts_random_start(fuzz_case->recipe.seed, (uint64_t)predicate->questions_left);
    for (int i = 1; i <= tries && !ts_predicate_is_spent(predicate); i++) {
        ts_fuzz_case other = *fuzz_case;
        ts_space_reseed(predicate->suite, (uint64_t)i, &other);
        if (reroll != TS_OTHER_SEEDS && i % 2 == 0 && i > 4) {
            refill(predicate->suite, reroll == TS_WILD_FILLS && i > 16, &random, &other);
        }
        if (ts_still_fails(predicate, &other)) {
            *fuzz_case = other;
            return true;
        }
    }
    return false;
}
