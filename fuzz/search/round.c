#include "fuzz/search/round.h"

#include "core/hash.h"
#include "core/system.h"
#include "fuzz/search/mutate.h"
#include "fuzz/search/severity.h"
#include "runner/runner.h"

#include <stdio.h>

enum {
    MOST_FAILURES_SEEN = 8, /* in one round, each of another sort or graver than the last */
    CASES_PER_SECOND_CALL = 64
};

/* The share of cases that are climbing steps. A verdict is sharp, so most bugs need no climb. */
static const double CLIMBING_ON_RULES = 0.7;
static const double CLIMBING_ON_VERDICT = 0.25;

typedef struct candidate {
    ts_fuzz_case fuzz_case;
    uint64_t features;
    uint64_t family;
    bool is_child;
} candidate;

typedef struct searching {
    const ts_task_context *context;
    const ts_round_task *task;
    ts_round_report report;
    ts_random random;
    unsigned open_rules; /* those that no finding breaks yet */
    ts_buffer failures_seen;
    int failure_count;
    ts_signature signatures_seen[MOST_FAILURES_SEEN];
    ts_buffer recheck;
    bool has_last;
    ts_fuzz_case last;
    candidate batch[TS_BATCH_TRIALS];
    ts_trial trials[TS_BATCH_TRIALS];
} searching;

ts_kernel_set ts_target_kernel_set(const ts_suite *suite, int kernel) {
    ts_kernel_set kernel_set = suite->kernel_set;
    kernel_set.kernel_count = 1;
    kernel_set.kernels += kernel;
    kernel_set.places = NULL;
    return kernel_set;
}

static void keep_worse(ts_suspect *kept, const ts_suspect *other) {
    if (other->reason != TS_NO_REASON &&
        (kept->reason == TS_NO_REASON || other->score > kept->score)) {
        *kept = *other;
    }
}

void ts_coverage_merge(ts_coverage *coverage, const ts_coverage *more) {
    coverage->cases += more->cases;
    coverage->climbed += more->climbed;
    coverage->compared += more->compared;
    coverage->seconds += more->seconds;
    for (int i = 0; i < TS_VERDICT_COUNT; i++) {
        coverage->verdicts[i] += more->verdicts[i];
    }
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        coverage->longest[i] = ts_max(coverage->longest[i], more->longest[i]);
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        keep_worse(&coverage->suspects[i], &more->suspects[i]);
    }
    if (more->best_margin > coverage->best_margin) {
        coverage->best_margin = more->best_margin;
    }
    if (more->refusal[0]) {
        memcpy(coverage->refusal, more->refusal, sizeof more->refusal);
    }
}

static bool climb(searching *s, candidate *next) {
    const ts_task_context *context = s->context;
    double share = s->open_rules ? CLIMBING_ON_RULES : CLIMBING_ON_VERDICT;
    if (!s->task->climbs || !ts_random_chance(&s->random, share)) {
        return false;
    }
    const ts_near_miss *parent = ts_corpus_pick(&s->report.corpus, &s->random);
    if (!parent || !ts_mutate(context->suite, &parent->fuzz_case, &s->random, &context->job->arena,
                              &next->fuzz_case)) {
        return false;
    }
    next->family = parent->family;
    next->features = ts_features_of(&next->fuzz_case, context->known);
    bool is_fixed = context->suite->shape_count > 0;
    return (is_fixed || ts_steering_affords(&s->report.steering, &next->fuzz_case.recipe)) &&
           !(next->features & ts_steering_shunned(&s->report.steering));
}

static bool make_next(searching *s, candidate *next, ts_trial *trial, ts_error *error) {
    const ts_task_context *context = s->context;
    ts_arena *arena = &context->job->arena;
    *trial = (ts_trial){0};
    next->is_child =
        climb(s, next) && ts_fuzz_case_make(&next->fuzz_case, arena, &trial->instance, error);
    if (!next->is_child) {
        next->features = ts_steer(&s->report.steering, context->suite, context->known, &s->random,
                                  &next->fuzz_case);
        next->family = next->fuzz_case.recipe.seed;
        if (!ts_fuzz_case_make(&next->fuzz_case, arena, &trial->instance, error)) {
            return ts_fail_in(error, "a case of suite \"%s\"", context->suite->name);
        }
    }
    trial->twice = next->fuzz_case.recipe.seed % CASES_PER_SECOND_CALL == 0;
    ts_steering_charge(&s->report.steering, &next->fuzz_case.recipe);
    return true;
}

static bool was_compared(const ts_outcome *outcome) {
    bool compared = false;
    for (int i = 0; outcome->status == TS_OK && i < outcome->result_count; i++) {
        compared = compared || !(outcome->results[i].flags & TS_NO_COMPARISON);
    }
    return compared;
}

static void cover(ts_coverage *coverage, const candidate *c, const ts_outcome *outcome) {
    coverage->cases++;
    coverage->climbed += c->is_child;
    coverage->verdicts[outcome->verdict]++;
    if (outcome->verdict == TS_UNSUPPORTED) {
        snprintf(coverage->refusal, sizeof coverage->refusal, "%s",
                 outcome->message ? outcome->message : "");
        return;
    }
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        coverage->longest[i] = ts_max(coverage->longest[i], c->fuzz_case.recipe.spec.dims[i]);
    }
    coverage->compared += was_compared(outcome);
    for (int i = 0; outcome->verdict == TS_SUSPECT && i < outcome->result_count; i++) {
        const ts_result *result = &outcome->results[i];
        if (result->verdict == TS_SUSPECT) {
            keep_worse(&coverage->suspects[result->output],
                       &(ts_suspect){c->fuzz_case, result->reason, result->score});
        }
    }
}

static ts_failure *record_failure(const searching *s, const candidate *c, const ts_trial *trial,
                                  const ts_signature *signature, ts_buffer *to) {
    ts_failure *failure = ts_failure_add(&s->context->kernel_set, trial, &c->fuzz_case, signature,
                                         &s->context->job->arena, to);
    failure->found_after = s->task->cases_before + s->report.coverage.cases;
    failure->has_predecessor = s->has_last;
    failure->predecessor = s->last;
    return failure;
}

static void keep_new_failure(searching *s, const candidate *c, const ts_trial *trial,
                             const ts_signature *signature) {
    bool has_room = s->failure_count < MOST_FAILURES_SEEN;
    for (int i = 0; i < s->failure_count; i++) {
        has_room = has_room && ts_signature_goes_beyond(signature, &s->signatures_seen[i]);
    }
    if (has_room) {
        s->signatures_seen[s->failure_count++] = *signature;
        record_failure(s, c, trial, signature, &s->failures_seen);
    }
}

/* A bucket's conditions are necessary, but may be far from sufficient, so it can seem to account
 * for another defect's failures. A recheck shrinks one failure of each sort, to find such a defect.
 */
static void consider_recheck(searching *s, const candidate *c, const ts_trial *trial,
                             const ts_signature *signature) {
    if (!s->task->wants_recheck || s->recheck.size > 0 || signature->verdict != TS_BUG) {
        return;
    }
    uint64_t size_class =
        (uint64_t)(64 - __builtin_clzll((uint64_t)ts_case_work(&c->fuzz_case.recipe))) / 2;
    uint64_t traits[] = {c->features & ((1ULL << TS_HAS_DIM) - 1), signature->outputs, size_class,
                         ts_is_gross(signature->size)};
    int sort = (int)(ts_hash(traits, sizeof traits, 0) % (64ULL * TS_RECHECK_WORDS));
    if (!(s->task->rechecked[sort / 64] >> sort % 64 & 1)) {
        s->report.recheck_sort = sort;
        record_failure(s, c, trial, signature, &s->recheck)->is_recheck = true;
    }
}

static bool handle_failure(searching *s, const candidate *c, const ts_trial *trial) {
    const ts_task_context *context = s->context;
    const ts_problem *problem = &trial->instance.problem;
    ts_signature signature;
    unsigned explained = 0;
    int first_bucket = -1;
    /* Each output must be accounted for, lest one defect hide another's in the same case. */
    while (ts_signature_read(&context->kernel_set, trial, explained, &context->job->arena,
                             &signature) &&
           !(explained >> signature.output & 1)) {
        int bucket = 0;
        while (bucket < context->known.count &&
               !ts_bucket_accounts_for(&context->known.items[bucket], &signature, &c->fuzz_case,
                                       problem)) {
            bucket++;
        }
        if (bucket == context->known.count) {
            keep_new_failure(s, c, trial, &signature);
            return true;
        }
        first_bucket = first_bucket < 0 ? bucket : first_bucket;
        explained |= 1U << signature.output;
    }
    if (first_bucket >= 0) {
        s->report.hits[first_bucket]++;
        consider_recheck(s, c, trial, &signature);
    }
    return first_bucket >= 0;
}

static void learn(searching *s, const candidate *c, const ts_trial *trial) {
    ts_round_report *report = &s->report;
    cover(&report->coverage, c, &trial->outcomes[0]);
    ts_steering_learn(&report->steering, c->features, trial->outcomes[0].verdict);
    double margin =
        handle_failure(s, c, trial) ? 0 : ts_margin(&s->context->kernel_set, trial, s->open_rules);
    if (margin > report->coverage.best_margin) {
        report->coverage.best_margin = margin;
    }
    if (c->is_child) {
        ts_corpus_credit(&report->corpus, c->family, &c->fuzz_case, margin);
    } else {
        ts_corpus_offer(&report->corpus, &c->fuzz_case, margin, c->family);
    }
    s->has_last = true;
    s->last = c->fuzz_case;
}

static bool run_batch(searching *s, int64_t most, ts_error *error) {
    const ts_task_context *context = s->context;
    ts_arena *arena = &context->job->arena;
    ts_mark mark = ts_arena_mark(arena);
    int count = 0;
    for (double bytes = 0; count < most && bytes < TS_BATCH_BYTES; count++) {
        if (!make_next(s, &s->batch[count], &s->trials[count], error)) {
            return false;
        }
        bytes += ts_problem_spec_bytes(&s->batch[count].fuzz_case.recipe.spec);
    }
    if (!ts_run_trials(context->job->pool, &context->kernel_set, s->trials, count, arena, error)) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        learn(s, &s->batch[i], &s->trials[i]);
    }
    ts_arena_rewind(arena, mark);
    return true;
}

static unsigned open_rules_of(const ts_task_context *context) {
    unsigned open = (1U << context->kernel_set.rule_count) - 1;
    for (int i = 0; i < context->known.count; i++) {
        const ts_signature *signature = &context->known.items[i].signature;
        if (signature->verdict == TS_OK && signature->reason == TS_NO_REASON) {
            open &= ~(1U << signature->rule);
        }
    }
    return open;
}

bool ts_search(const ts_task_context *context, const ts_round_task *task, ts_buffer *report,
               ts_error *error) {
    searching *s = TS_ZEROS(&context->job->arena, searching, 1);
    s->context = context;
    s->task = task;
    s->random = ts_random_start(task->seed, task->stream);
    s->open_rules = open_rules_of(context);
    s->report.steering = task->steering;
    s->report.corpus = task->corpus;
    ts_corpus_bind(&s->report.corpus, context->kernel_set.op);
    ts_coverage *coverage = &s->report.coverage;
    double start = ts_now();
    bool fine = true;
    while (fine && coverage->cases < task->most_cases && !ts_job_should_stop(context->job) &&
           !(task->stops_early && s->failure_count > 0) &&
           !(task->seconds > 0 && coverage->seconds > task->seconds)) {
        fine = run_batch(s, ts_min(task->batch, task->most_cases - coverage->cases), error);
        coverage->seconds = ts_now() - start;
    }
    ts_buffer_append(report, &s->report, sizeof s->report);
    const ts_buffer *seen = s->failure_count > 0 ? &s->failures_seen : &s->recheck;
    if (seen->size > 0) {
        ts_buffer_append(report, seen->data, seen->size);
    }
    ts_buffer_free(&s->failures_seen);
    ts_buffer_free(&s->recheck);
    return fine;
}
