#include "fuzz/scheduler.h"

#include "core/hash.h"
#include "core/system.h"
#include "fuzz/search/severity.h"

#include <math.h>

enum {
    /* A target's rounds and batches start short, and grow as it proves quick and alive. */
    FIRST_ROUND = 4,
    LONGEST_ROUND = 8192,
    LONGEST_REPEATABLE_ROUND = 1024,
    LARGEST_BATCH = 32,
    /* Failures that may wait for their triage, in one target and of one sort. */
    MOST_WAITING = 2,
    /* A target's first triages are free. After that they must leave the search its share. */
    FREE_TRIAGES = 6
};

#define ROUND_SECONDS 0.25
#define BATCH_SECONDS 0.05
#define TRIAGE_SECONDS 15.0
/* So long that the count of questions ends a triage, unless the kernel hangs. */
#define REPEATABLE_TRIAGE_SECONDS 40.0

/* Limits on the effort of a target's triage, as shares of the effort of its search. Past the first,
 * no failure that looks new is triaged. Past the second, none is rechecked. */
static const double TRIAGE_SHARE = 1;
static const double RECHECK_SHARE = 0.2;

static double seconds_left(const ts_fuzz_scheduler *f) {
    return f->settings->seconds > 0 ? f->settings->seconds - f->state->seconds : INFINITY;
}

static bool triages_are_within(const ts_fuzz_scheduler *f, const ts_target *target, double share) {
    double work = 0;
    for (int i = 0; i < TS_SIZE_CLASSES; i++) {
        work += target->steering.work[i];
    }
    return f->is_repeatable ? target->triage_work <= share * work
                            : target->triage_seconds <= share * target->coverage.seconds;
}

static bool affords_triage(const ts_fuzz_scheduler *f, const ts_target *target) {
    return target->triages < FREE_TRIAGES || triages_are_within(f, target, TRIAGE_SHARE);
}

static int64_t cases_left(const ts_fuzz_scheduler *f, int row) {
    const ts_search_state *search_state = &f->state->search_state;
    const ts_target *target = &search_state->targets[row];
    if (f->settings->stops_at_first &&
        (target->bucket_count > 0 || ts_target_waiting(search_state, row, NULL))) {
        return 0;
    }
    return f->settings->cases > 0 ? f->settings->cases - target->coverage.cases - f->promised[row]
                                  : INT64_MAX;
}

static ts_task *start_item(const ts_fuzz_scheduler *f, int row, ts_buffer *item) {
    const ts_target *target = &f->state->search_state.targets[row];
    size_t buckets = (size_t)target->bucket_count * sizeof(ts_bucket);
    ts_task *task = ts_buffer_grow(item, sizeof *task + buckets);
    memset(task, 0, sizeof *task);
    memcpy(task + 1, target->buckets, buckets);
    task->suite = target->suite;
    task->kernel = target->kernel;
    task->target = row;
    task->bucket_count = target->bucket_count;
    return task;
}

static int batch_for(const ts_fuzz_scheduler *f, const ts_coverage *done) {
    double cases = (double)done->cases;
    double batch = fmin(LARGEST_BATCH, 1 + cases / FIRST_ROUND);
    if (!f->is_repeatable && done->seconds > 0) {
        batch = fmin(batch, 1 + BATCH_SECONDS * cases / done->seconds);
    }
    return (int)batch;
}

static void start_round(ts_fuzz_scheduler *f, int row, ts_buffer *item) {
    ts_search_state *search_state = &f->state->search_state;
    ts_target *target = &search_state->targets[row];
    const char *suite = ts_target_suite(search_state, row)->name;
    bool is_calm = ts_target_waiting(search_state, row, NULL) == 0;
    int64_t longest = f->is_repeatable ? LONGEST_REPEATABLE_ROUND : LONGEST_ROUND;
    ts_round_task *task = &start_item(f, row, item)->round;
    task->seed = ts_hash(suite, strlen(suite), search_state->config->seed);
    task->stream = target->rounds++;
    task->cases_before = target->coverage.cases + f->promised[row];
    task->most_cases =
        ts_min(cases_left(f, row), ts_min(longest, FIRST_ROUND + target->coverage.cases));
    task->batch = batch_for(f, &target->coverage);
    task->seconds = f->is_repeatable ? seconds_left(f) : fmin(ROUND_SECONDS, seconds_left(f));
    task->climbs = f->settings->climbs;
    task->stops_early = is_calm && affords_triage(f, target);
    task->wants_recheck = is_calm && triages_are_within(f, target, RECHECK_SHARE);
    memcpy(task->rechecked, target->rechecked, sizeof task->rechecked);
    task->steering = target->steering;
    task->corpus = target->corpus;
    f->promised[row] += task->most_cases;
}

static void drop(ts_fuzz_scheduler *f, const ts_finding *finding) {
    if (ts_finding_is_listed(finding)) {
        *TS_PUSH(&f->dropped, ts_finding_name) = ts_name_of(finding);
        f->must_save = true;
    }
}

/* A target triages one failure at a time, so that each triage knows all the earlier buckets. */
static bool target_is_triaging(const ts_search_state *search_state, int target) {
    bool found = false;
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        const ts_finding *finding = ts_finding_at(search_state, i);
        found = found || (finding->target == target && finding->is_being_triaged);
    }
    return found;
}

/* Drops the waiting failures that a newer bucket accounts for, and the rechecks for which no time
 * is left. */
static void prune_known(ts_fuzz_scheduler *f) {
    ts_search_state *search_state = &f->state->search_state;
    for (int i = ts_search_state_length(search_state) - 1; i >= 0; i--) {
        ts_finding *finding = ts_finding_at(search_state, i);
        if (finding->stage != TS_AWAITS_TRIAGE || finding->is_being_triaged) {
            continue;
        }
        bool is_recheck = finding->failure.is_recheck;
        ts_finding *known =
            is_recheck ? NULL
                       : ts_search_state_explain(search_state, finding->target, &finding->failure);
        if (known) {
            known->failures += finding->failures;
        }
        if (known || (is_recheck && seconds_left(f) <= 0)) {
            drop(f, finding);
            ts_search_state_remove(search_state, finding->number);
        }
    }
}

/* The gravest is triaged first, in case time runs out. A recheck is most likely nothing new. */
static bool is_more_urgent(const ts_finding *a, const ts_finding *b) {
    return a->failure.is_recheck == b->failure.is_recheck ? ts_finding_is_graver(a, b)
                                                          : b->failure.is_recheck;
}

static bool start_triage(ts_fuzz_scheduler *f, ts_buffer *item) {
    const ts_search_state *search_state = &f->state->search_state;
    ts_finding *next = NULL;
    int waiting = 0;
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        ts_finding *finding = ts_finding_at(search_state, i);
        if (finding->stage == TS_AWAITS_TRIAGE && !finding->is_being_triaged) {
            waiting++;
            bool comes_first = !next || is_more_urgent(finding, next);
            next =
                comes_first && !target_is_triaging(search_state, finding->target) ? finding : next;
        }
    }
    if (!next) {
        return false;
    }
    /* The time that is left is shared among the waiting failures, with a second to spare for
     * reports. */
    double grace = next->failure.is_recheck ? 2 : TS_SHRINKING_GRACE - 1;
    double share = (seconds_left(f) + grace) / ceil((double)waiting / f->state->jobs);
    ts_task *task = start_item(f, next->target, item);
    task->finding = next->number;
    task->triage = (ts_triage_task){
        next->failure, fmin(share, f->is_repeatable ? REPEATABLE_TRIAGE_SECONDS : TRIAGE_SECONDS)};
    next->is_being_triaged = true;
    return true;
}

bool ts_fuzz_scheduler_next(ts_fuzz_scheduler *f, ts_buffer *item) {
    int targets = f->state->search_state.target_count;
    if (start_triage(f, item)) {
        return true;
    }
    for (int i = 0; i < targets && seconds_left(f) > 0; i++) {
        int row = f->next_target;
        f->next_target = (row + 1) % targets;
        if (cases_left(f, row) > 0) {
            start_round(f, row, item);
            return true;
        }
    }
    return false;
}

bool ts_fuzz_scheduler_has_work(ts_fuzz_scheduler *f) {
    const ts_search_state *search_state = &f->state->search_state;
    bool searches = false;
    bool triages = false;
    for (int row = 0; row < search_state->target_count && !searches; row++) {
        searches = seconds_left(f) > 0 && (cases_left(f, row) > 0 || f->promised[row] > 0);
    }
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        triages = triages || ts_finding_at(search_state, i)->stage == TS_AWAITS_TRIAGE;
    }
    f->state->is_searching = searches;
    return searches || triages;
}

/* Whether a failure is of a new sort, or clearly larger than all known and waiting ones. It is then
 * triaged, whatever the others have cost. */
static bool goes_beyond_all(const ts_search_state *search_state, int row,
                            const ts_signature *signature) {
    const ts_target *target = &search_state->targets[row];
    bool beyond = true;
    for (int i = 0; i < target->bucket_count; i++) {
        beyond = beyond && ts_signature_goes_beyond(signature, &target->buckets[i].signature);
    }
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        const ts_finding *other = ts_finding_at(search_state, i);
        bool waits = other->target == row && other->stage == TS_AWAITS_TRIAGE;
        beyond =
            beyond && (!waits || ts_signature_goes_beyond(signature, &other->failure.signature));
    }
    return beyond;
}

static bool handle_failure(ts_fuzz_scheduler *f, int row, const ts_failure *seen, ts_error *error) {
    ts_search_state *search_state = &f->state->search_state;
    const ts_target *target = &search_state->targets[row];
    int waiting = ts_target_waiting(search_state, row, &seen->signature);
    if (seen->is_recheck) {
        if (waiting == 0) {
            ts_search_state_add(search_state, row, seen);
        }
        return true;
    }
    ts_finding *known = ts_search_state_explain(search_state, row, seen);
    if (known) {
        known->failures++;
        return true;
    }
    if (!goes_beyond_all(search_state, row, &seen->signature) &&
        (waiting >= MOST_WAITING || !affords_triage(f, target))) {
        return true;
    }
    /* A number that was just freed must lose its old files before it gets new ones. */
    if (f->dropped.size > 0 && !ts_fuzz_scheduler_save(f, error)) {
        return false;
    }
    f->must_save = true;
    return ts_output_dir_put_finding(&f->state->folder, search_state,
                                     ts_search_state_add(search_state, row, seen), seen, error);
}

static bool handle_round(ts_fuzz_scheduler *f, const ts_task *task, ts_buffer *bytes,
                         ts_error *error) {
    ts_search_state *search_state = &f->state->search_state;
    ts_target *target = &search_state->targets[task->target];
    const ts_op *op = ts_target_suite(search_state, task->target)->kernel_set.op;
    ts_round_report *report = TS_ITEMS(bytes, ts_round_report);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        report->coverage.suspects[i].fuzz_case.recipe.spec.op = op;
    }
    f->promised[task->target] -= task->round.most_cases;
    f->state->cases += report->coverage.cases;
    ts_coverage_merge(&target->coverage, &report->coverage);
    ts_steering_merge(&target->steering, &task->round.steering, &report->steering);
    ts_corpus_merge(&target->corpus, &report->corpus);
    for (int i = 0; i < task->bucket_count; i++) {
        ts_finding_numbered(search_state, target->buckets[i].finding)->failures += report->hits[i];
    }
    bool fine = true;
    for (size_t at = sizeof *report; fine && at < bytes->size;) {
        ts_failure *seen = (ts_failure *)(bytes->data + at);
        ts_failure_bind(seen, op);
        if (seen->is_recheck) {
            target->rechecked[report->recheck_sort / 64] |= 1ULL << report->recheck_sort % 64;
        }
        fine = handle_failure(f, task->target, seen, error);
        at += seen->size;
    }
    return fine;
}

static bool handle_triage(ts_fuzz_scheduler *f, const ts_task *task, ts_buffer *bytes,
                          ts_error *error) {
    ts_search_state *search_state = &f->state->search_state;
    ts_target *target = &search_state->targets[task->target];
    ts_triage_report *report = TS_ITEMS(bytes, ts_triage_report);
    ts_failure *seen = bytes->size > sizeof *report ? (ts_failure *)(report + 1) : NULL;
    ts_finding *triaged = ts_finding_numbered(search_state, task->finding);
    triaged->is_being_triaged = false;
    if (report->was_cut_short) {
        return true;
    }
    if (seen) {
        ts_failure_bind(seen, ts_target_suite(search_state, task->target)->kernel_set.op);
    }
    if (f->dropped.size > 0 && !ts_fuzz_scheduler_save(f, error)) {
        return false;
    }
    if (report->bucket.finding != 0) {
        drop(f, triaged);
    }
    target->triages++;
    target->triage_work += report->work;
    target->triage_seconds += report->seconds;
    ts_failure first = triaged->failure;
    /* Shrinking may have slipped to a slighter fault, and the graver one may be too rare to come
     * again. Its next triage knows of the slighter one, and keeps clear of it. */
    if (!first.is_recheck && !f->settings->stops_at_first &&
        ts_is_clearly_larger(first.signature.size, report->bucket.signature.size)) {
        first.is_recheck = true;
        ts_search_state_add(search_state, task->target, &first);
    }
    ts_finding *changed = ts_search_state_conclude(search_state, task->finding, report, seen);
    f->must_save = f->must_save || changed || report->bucket.finding == 0;
    return !changed ||
           ts_output_dir_put_finding(&f->state->folder, search_state, changed, seen, error);
}

bool ts_fuzz_scheduler_handle_report(ts_fuzz_scheduler *f, const ts_task *task, ts_buffer *report,
                                     ts_error *error) {
    bool fine = task->finding == 0 ? handle_round(f, task, report, error)
                                   : handle_triage(f, task, report, error);
    prune_known(f);
    return fine && (!f->must_save || ts_fuzz_scheduler_save(f, error));
}

bool ts_fuzz_scheduler_save(ts_fuzz_scheduler *f, ts_error *error) {
    if (!ts_output_dir_save(&f->state->folder, &f->state->search_state, error)) {
        return false;
    }
    for (int64_t i = 0; i < TS_LENGTH(&f->dropped, ts_finding_name); i++) {
        ts_output_dir_drop_finding(&f->state->folder, TS_ITEMS(&f->dropped, ts_finding_name)[i]);
    }
    ts_buffer_clear(&f->dropped);
    f->must_save = false;
    return true;
}
