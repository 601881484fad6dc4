#include "fuzz/search/triage.h"

#include "core/system.h"
#include "fuzz/search/severity.h"
#include "fuzz/search/shrink.h"

#include <math.h>

enum {
    QUESTIONS = 6000, /* the budget for shrinking, and again for finding the conditions */
    RERUNS = 8,
    RERUNS_AFTER = 3,
    /* A failure that comes and goes is called this often to learn its rate. */
    ERRATIC_RERUNS = 64,
    MOST_CALLS = 48,
    FEW_ELEMENTS = 8,
    LARGE_WORK = 1 << 14 /* past which a case is rerun less often */
};

/* The parts of a triage's time by which shrinking, and then finding the conditions, must end. */
static const double SHRINKING_ENDS = 0.6;
static const double NEEDS_END = 0.8;

/* Shrinking may make an error this many times smaller. A condition then counts only if the error is
 * smaller still without it, by the second factor, so that an error which fades slowly does not seem
 * to have a threshold. */
static const double SIZE_LOST_IN_SHRINKING = 8;
static const double SIZE_LOST_WITHOUT_A_NEED = 3;

typedef struct triaging {
    const ts_task_context *context;
    const ts_failure *first;
    double start, seconds;
    ts_predicate predicate;
    ts_pool fresh;
    ts_fuzz_case fuzz_case;
    ts_buffer seen;
    ts_triage_report report;
} triaging;

static void allow(triaging *s, double until) {
    s->predicate.questions_left = QUESTIONS;
    s->predicate.deadline = s->start + until * s->seconds;
}

static bool is_large(const triaging *s) {
    return ts_case_work(&s->fuzz_case.recipe) > LARGE_WORK;
}

/* Recording a failure costs several times the call. */
static bool call(triaging *s, bool records) {
    s->predicate.seen = records ? &s->seen : NULL;
    bool fails = ts_fails_once(&s->predicate, &s->fuzz_case);
    s->predicate.seen = NULL;
    return fails;
}

/* Sets how many calls a question needs, so that a failing case is seldom taken to pass. */
static bool measure_flakiness(triaging *s) {
    int runs = 0;
    int failures = 0;
    int wanted = ts_signature_is_fatal(&s->first->signature) || is_large(s) ? 1 : RERUNS / 2;
    for (; runs < (failures == runs ? wanted : ERRATIC_RERUNS) &&
           !ts_predicate_is_spent(&s->predicate);
         runs++) {
        failures += call(s, failures == 0);
    }
    s->report.bucket.is_erratic = failures < runs;
    s->predicate.calls =
        failures == runs ? 1 : (int)ts_min(MOST_CALLS, 4L * runs / ts_max(failures, 1));
    return failures > 0;
}

static bool has_akin_bucket(const triaging *s) {
    bool found = false;
    for (int i = 0; i < s->context->known.count; i++) {
        found = found ||
                ts_signatures_are_akin(&s->context->known.items[i].signature, &s->first->signature);
    }
    return found;
}

/* The least error that shrinking must keep, so that it does not slip to a known, slighter fault. */
static double least_size(const triaging *s) {
    const ts_signature *own = &s->first->signature;
    double least = 0;
    for (int i = 0; i < s->context->known.count; i++) {
        const ts_signature *known = &s->context->known.items[i].signature;
        if (ts_signatures_are_akin(known, own) && ts_is_clearly_larger(own->size, known->size)) {
            least = fmax(least,
                         fmax(TS_CLEARLY_LARGER * known->size, own->size / SIZE_LOST_IN_SHRINKING));
        }
    }
    return ts_comparable_size(least);
}

static void describe_case(triaging *s, const ts_signature *signature) {
    ts_bucket *bucket = &s->report.bucket;
    double rounding = ts_rounding_size(s->fuzz_case.recipe.spec.dtype);
    bucket->signature.outputs = signature->outputs;
    bucket->signature.size = signature->verdict == TS_BUG ? fmax(signature->size, rounding) : 0;
    bucket->reach = signature->outputs | s->predicate.outputs;
    bucket->elements = ts_fuzz_case_elements(&s->fuzz_case);
}

/* The first failure of its sort may shrink into any defect, since the search will meet the original
 * defect again. */
static void shrink(triaging *s) {
    ts_bucket *bucket = &s->report.bucket;
    allow(s, SHRINKING_ENDS);
    /* Only a failure that is cheap and sure to come again can be recorded at the end. */
    bool is_sure = s->predicate.calls == 1 && !ts_signature_is_fatal(&bucket->signature);
    s->predicate.seen = is_sure ? NULL : &s->seen;
    s->predicate.least_size = least_size(s);
    ts_shrink(&s->predicate, has_akin_bucket(s) ? TS_PLAIN_FILLS : TS_WILD_FILLS, &s->fuzz_case);
    if (is_sure && !call(s, true)) {
        s->fuzz_case = TS_ITEMS(&s->seen, ts_failure)->fuzz_case;
    }
    describe_case(s, &TS_ITEMS(&s->seen, ts_failure)->signature);
    allow(s, NEEDS_END);
    s->predicate.least_size /= SIZE_LOST_WITHOUT_A_NEED;
    s->predicate.seen = NULL;
    bucket->needs =
        bucket->is_erratic ? (ts_conditions){0} : ts_conditions_find(&s->predicate, &s->fuzz_case);
}

/* A gross error may take a few more elements to show. A rounding that odd values magnify is no
 * graver for that, and is harder to read. */
static bool is_worth_its_size(const ts_bucket *graver, const ts_bucket *slighter) {
    int64_t more =
        ts_is_gross(graver->signature.size) ? ts_min(slighter->elements, FEW_ELEMENTS) : 0;
    bool is_magnified =
        (graver->needs.spared_dtypes & slighter->needs.spared_dtypes & 1U << TS_F32) &&
        (graver->needs.unusual || graver->needs.very_values);
    return !is_magnified && graver->elements <= slighter->elements + more;
}

/* The case that a finding shows breaks a rule if any does. Then it is the gravest that is still
 * small, and then the one that spoils most outputs, or the smallest. */
static bool is_better_case(const ts_bucket *found, const ts_bucket *shown) {
    int rules = (found->signature.rule != TS_NO_RULE) - (shown->signature.rule != TS_NO_RULE);
    int outputs =
        __builtin_popcount(found->signature.outputs) - __builtin_popcount(shown->signature.outputs);
    if (rules != 0) {
        return rules > 0;
    }
    if (ts_is_clearly_larger(found->signature.size, shown->signature.size)) {
        return is_worth_its_size(found, shown);
    }
    if (ts_is_clearly_larger(shown->signature.size, found->signature.size)) {
        return !is_worth_its_size(shown, found);
    }
    return found->elements < shown->elements || (found->elements == shown->elements && outputs > 0);
}

static void place_among_known(triaging *s) {
    ts_bucket *bucket = &s->report.bucket;
    for (int i = 0; i < s->context->known.count && bucket->finding == 0; i++) {
        const ts_bucket *known = &s->context->known.items[i];
        if (known->is_first && ts_buckets_are_one(s->context->kernel_set.op, known, bucket)) {
            bucket->finding = known->finding;
            s->report.is_better = is_better_case(bucket, known);
        }
    }
}

static bool has_time(const triaging *s, int runs) {
    return !s->predicate.broken && !ts_job_should_stop(s->context->job) &&
           (runs < 2 || ts_now() < s->start + s->seconds);
}

static void rerun(triaging *s) {
    ts_reruns *r = &s->report.repeats;
    ts_predicate *predicate = &s->predicate;
    *r = (ts_reruns){0};
    predicate->pool = &s->fresh;
    ts_pool_close(&s->fresh);
    int wanted = is_large(s) ? RERUNS / 2 : RERUNS;
    while (r->runs < (r->failures == r->runs ? wanted : ERRATIC_RERUNS) && has_time(s, r->runs)) {
        bool fails = call(s, r->failures == 0);
        r->at_first_call |= fails && r->runs == 0;
        r->failures += fails;
        r->runs++;
    }
    /* A failure that needs no history is as well tried in this worker, which saves starting one. */
    if (!r->at_first_call) {
        ts_pool_close(&s->fresh);
    }
    while (s->first->has_predecessor && r->runs_after < RERUNS_AFTER &&
           has_time(s, r->runs_after + (r->at_first_call ? 2 : 0))) {
        ts_fails_once(predicate, &s->first->predecessor);
        r->failures_after += call(s, r->failures + r->failures_after == 0);
        r->runs_after++;
    }
}

/* The job's worker has a long history, on which a shrunk case may lean. So this starts again from
 * the failure, with a fresh worker for every question: first alone and called twice, as `replay`
 * calls it, and then after its predecessor. */
static bool shrink_without_history(triaging *s) {
    ts_predicate *predicate = &s->predicate;
    predicate->restarts = true;
    predicate->calls = 2;
    s->start = ts_now();
    allow(s, SHRINKING_ENDS);
    predicate->seen = &s->seen;
    bool fails = ts_still_fails(predicate, &s->first->fuzz_case);
    if (!fails && s->first->has_predecessor) {
        predicate->predecessor = &s->first->predecessor;
        fails = ts_still_fails(predicate, &s->first->fuzz_case);
    }
    if (fails) {
        s->fuzz_case = s->first->fuzz_case;
        shrink(s);
    }
    predicate->seen = NULL;
    return fails;
}

static void write_report(triaging *s, ts_buffer *report) {
    s->report.work = s->predicate.work;
    ts_buffer_clear(report);
    ts_buffer_append(report, &s->report, sizeof s->report);
    if (s->seen.size > 0) {
        ts_failure *seen = TS_ITEMS(&s->seen, ts_failure);
        seen->found_after = s->first->found_after;
        seen->has_predecessor = s->first->has_predecessor;
        seen->predecessor = s->first->predecessor;
        ts_buffer_append(report, s->seen.data, s->seen.size);
    }
}

bool ts_triage(const ts_task_context *context, const ts_triage_task *task,
               void (*send)(ts_job *job, const ts_buffer *report), ts_buffer *report,
               ts_error *error) {
    ts_failure first = task->failure;
    ts_failure_bind(&first, context->kernel_set.op);
    double start = ts_now();
    triaging s = {context, &first, start, task->seconds, .fuzz_case = first.fuzz_case};
    s.fresh.settings = context->job->pool->settings;
    s.predicate = (ts_predicate){context->suite,     &context->kernel_set, context->job,
                                 context->job->pool, first.signature,      .error = error};
    s.report.bucket = (ts_bucket){first.signature};
    describe_case(&s, &first.signature);
    allow(&s, SHRINKING_ENDS);
    if (measure_flakiness(&s)) {
        shrink(&s);
    }
    place_among_known(&s);
    if (!s.predicate.broken && (s.report.bucket.finding == 0 || s.report.is_better)) {
        write_report(&s, report);
        send(context->job, report);
        rerun(&s);
        const ts_reruns *r = &s.report.repeats;
        bool leans = r->failures == 0 || (!r->at_first_call && r->failures == r->runs - 1);
        if (r->runs > 0 && leans && !ts_job_should_stop(context->job) &&
            shrink_without_history(&s)) {
            rerun(&s);
        }
        s.report.is_better = s.report.is_better && r->at_first_call;
    }
    s.report.was_cut_short = ts_job_should_stop(context->job);
    s.report.seconds = ts_now() - start;
    write_report(&s, report);
    ts_pool_close(&s.fresh);
    ts_buffer_free(&s.seen);
    return !s.predicate.broken;
}
