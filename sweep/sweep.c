#include "sweep/sweep.h"

#include "core/system.h"
#include "sweep/batch.h"
#include "sweep/cross_check.h"
#include "sweep/fail_fast.h"
#include "sweep/identity.h"
#include "sweep/mpi/comm.h"
#include "sweep/schedule.h"

#include <math.h>

/* A kill loses the work since the last report, and a power cut that since the last sync. */
#define REPORT_SECONDS 0.5
#define SYNC_SECONDS 1.0

enum {
    LARGEST_REPORT = 1 << 20
};

/* An item is one of these and a ts_span; to repeat cases, their records follow. */
typedef enum item_kind {
    FRESH,
    REPEAT
} item_kind;

/* A job's report is this, and then a batch of the journal. */
typedef struct report_head {
    int64_t kind;
    double seconds;
    double phases[TS_PHASE_COUNT];
    int64_t findings;
} report_head;

typedef struct sweeping {
    ts_startup *startup;
    const ts_sweep_settings *settings;
    ts_manifest manifest; /* the jobs' copy, which never changes */

    /* On rank 0. */
    ts_sweep_state *state;
    ts_output output;
    ts_schedule schedule;
    ts_repeats repeats;
    ts_fail_fast fail_fast;
    int *origins; /* of each rank */
    double started, synced;
    bool gave_up;
    ts_error why;
} sweeping;

/* Computes and reports the first of the cases, as many as make one report. */
static bool report_fresh(const ts_batch_context *batch_context, ts_job *job, ts_span *rest,
                         ts_buffer *report, ts_error *error) {
    double start = ts_now();
    report_head head = {FRESH};
    ts_span span = *rest;
    ts_buffer_clear(report);
    ts_buffer_grow(report, sizeof head + sizeof span);
    bool fine;
    do {
        fine = ts_compute_batch(batch_context, rest, report, &head.findings, error);
        head.seconds = ts_now() - start;
    } while (fine && rest->count > 0 && head.seconds < REPORT_SECONDS &&
             report->size < LARGEST_REPORT && !ts_job_should_stop(job));
    span.count -= rest->count;
    ts_phase_take(head.phases);
    memcpy(report->data, &head, sizeof head);
    memcpy(report->data + sizeof head, &span, sizeof span);
    if (span.count > 0) {
        ts_job_report(job, report->data, report->size);
    }
    return fine;
}

static bool report_repeat(const ts_batch_context *batch_context, ts_job *job, const char *here,
                          const char *batch, size_t size, ts_buffer *report, ts_error *error) {
    *TS_PUSH(report, report_head) = (report_head){REPEAT};
    if (!ts_repeat_batch(batch_context, here, batch, size, report, error)) {
        return false;
    }
    ts_phase_take(TS_ITEMS(report, report_head)->phases);
    ts_job_report(job, report->data, report->size);
    return true;
}

static bool perform(void *context, ts_job *job, const char *item, size_t size, ts_error *error) {
    const sweeping *s = context;
    ts_batch_context batch_context = {&s->startup->config, &s->manifest, job->pool, &job->arena};
    const char *batch = item + sizeof(item_kind);
    ts_buffer report = {0};
    bool fine = true;
    if (*(const item_kind *)item == REPEAT) {
        fine = report_repeat(&batch_context, job, s->startup->here, batch, size - sizeof(item_kind),
                             &report, error);
    } else {
        ts_span rest;
        memcpy(&rest, batch, sizeof rest);
        while (fine && rest.count > 0 && !ts_job_should_stop(job)) {
            fine = report_fresh(&batch_context, job, &rest, &report, error);
        }
    }
    ts_buffer_free(&report);
    return fine;
}

static int number_of(const sweeping *s, ts_job_id job) {
    return s->startup->first_job[job.rank] + job.number;
}

static bool assign(void *context, ts_job_id job, ts_buffer *item) {
    sweeping *s = context;
    size_t kind_at = item->size;
    *TS_PUSH(item, item_kind) = REPEAT;
    if (ts_repeats_assign(&s->repeats, job.rank, number_of(s, job), item)) {
        return true;
    }
    *(item_kind *)(item->data + kind_at) = FRESH;
    ts_span span;
    if (!ts_schedule_next(&s->schedule, number_of(s, job), ts_now(), &span)) {
        return false;
    }
    ts_buffer_append(item, &span, sizeof span);
    return true;
}

static bool receive(void *context, ts_job_id job, char *report, size_t size, ts_error *error) {
    sweeping *s = context;
    const report_head *head = (const report_head *)report;
    char *batch = report + sizeof *head;
    size -= sizeof *head;
    for (int phase = 0; phase < TS_PHASE_COUNT; phase++) {
        s->state->phases[phase] += head->phases[phase];
    }
    if (head->kind == REPEAT) {
        return !ts_repeats_settle(&s->repeats, number_of(s, job)) ||
               ts_journal_put_batch(s->output.journal, &s->manifest, batch, size, error);
    }
    ts_span *span = (ts_span *)batch;
    span->origin = s->origins[job.rank];
    if (ts_schedule_credit(&s->schedule, number_of(s, job), span, head->seconds, ts_now()) == 0) {
        /* Another job was given these cases too, and was quicker. It may not have seen a fault that
         * comes and goes, so findings are kept. */
        return head->findings == 0 ||
               ts_journal_put_batch(s->output.journal, &s->manifest, batch, size, error);
    }
    s->state->findings += head->findings;
    s->gave_up =
        s->gave_up || !ts_fail_fast_check(&s->fail_fast, batch, size, head->seconds, &s->why);
    ts_repeats_hold(&s->repeats, job.rank, head->seconds, &batch, &size);
    return size == sizeof *span ||
           ts_journal_put_batch(s->output.journal, &s->manifest, batch, size, error);
}

static bool receive_code(void *context, const ts_code_list *code, ts_error *error) {
    sweeping *s = context;
    if (s->settings->stale.mixes_builds) {
        return ts_output_add_code(&s->output, code, error);
    }
    const ts_manifest *earlier = &s->output.manifest;
    const char *newer =
        ts_code_newer_than_results(earlier, code, s->startup->config.folder, s->output.arena);
    if (newer) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s may hold results of other code: %s. Delete it to start afresh. If the "
                       "kernels compute the same, add --mix-builds",
                       s->output.path, newer);
    }
    return ts_check_code_unchanged(&earlier->code, code, error) &&
           ts_output_add_code(&s->output, code, error);
}

static void show_state(sweeping *s) {
    s->state->done = s->schedule.wanted - s->schedule.owed;
    s->state->seconds = ts_now() - s->started;
    if (s->settings->watch) {
        s->settings->watch(s->settings->context, s->state);
    }
}

static bool tick(void *context, bool *complete, ts_error *error) {
    sweeping *s = context;
    if (!ts_repeats_release(&s->repeats, false, s->output.journal, error)) {
        return false;
    }
    *complete = (s->schedule.owed == 0 && s->repeats.held.size == 0) || s->gave_up;
    show_state(s);
    if (ts_now() - s->synced < SYNC_SECONDS) {
        return true;
    }
    bool fine = ts_journal_sync(s->output.journal, error);
    s->synced = ts_now();
    return fine;
}

static void pulse(void *context, int rank) {
    sweeping *s = context;
    double now = ts_now();
    for (int job = s->startup->first_job[rank]; job < s->startup->first_job[rank + 1]; job++) {
        ts_schedule_heartbeat(&s->schedule, job, now);
    }
}

static bool finish(void *context, ts_stop why, ts_error *error) {
    sweeping *s = context;
    s->state->stop = why;
    show_state(s);
    double start = ts_now();
    if (!ts_repeats_release(&s->repeats, true, s->output.journal, error) ||
        !ts_output_export(&s->output, &s->state->totals, error)) {
        return false;
    }
    s->state->export_seconds = ts_now() - start;
    *error = s->why;
    return !s->gave_up || s->schedule.owed == 0;
}

static void plan(sweeping *s, ts_arena *arena) {
    int count = s->manifest.suite_count;
    int64_t shard = s->settings->shard;
    int64_t shards = ts_max(s->settings->shard_count, 1);
    ts_span *wanted = TS_TAKE(arena, ts_span, count);
    for (int i = 0; i < count; i++) {
        int64_t cases = s->manifest.suites[i].cases;
        int64_t first = cases * shard / shards;
        wanted[i] = (ts_span){i, 0, first, cases * (shard + 1) / shards - first};
    }
    ts_buffer held = {0};
    ts_journal_spans(s->output.journal, &held);
    s->schedule = ts_schedule_start(wanted, count, &held, s->state->jobs, arena);
    s->schedule.owed = s->output.finished ? 0 : s->schedule.owed;
    for (int i = 0; i < count; i++) {
        s->schedule.timeout =
            fmax(s->schedule.timeout, s->startup->config.suites[i].kernel_set.timeout);
    }
    ts_buffer_free(&held);
}

/* Makes the output stale if its results are of other code. */
static bool look_for_changes(sweeping *s, ts_arena *arena, ts_error *error) {
    const ts_manifest *earlier = &s->output.manifest;
    const char *changes;
    if (!ts_find_code_changes(s->startup, &earlier->code, arena, &changes, error)) {
        return false;
    }
    for (int rank = 0; !changes && rank < ts_comm().size; rank++) {
        changes = ts_changed_build(earlier, &s->startup->origins[rank], arena);
    }
    if (!changes) {
        changes = ts_code_newer_than_results(earlier, &s->startup->code, s->startup->config.folder,
                                             arena);
    }
    ts_output_note_changes(&s->output, changes);
    return true;
}

static bool open_output(sweeping *s, ts_arena *arena, ts_error *error) {
    const ts_startup *startup = s->startup;
    int ranks = ts_comm().size;
    if (!ts_output_open(&s->output, s->settings->output, &startup->config,
                        startup->pool.settings.device, arena, error)) {
        return false;
    }
    const ts_stale_policy *policy = &s->settings->stale;
    if (!(s->output.stale || policy->mixes_builds || look_for_changes(s, arena, error))) {
        return false;
    }
    const char *replaced = s->output.stale;
    if (!ts_output_settle_stale(&s->output, &startup->config, policy, error)) {
        return false;
    }
    ts_code_add_all(&s->output.manifest.code, &startup->code, arena);
    s->origins = TS_TAKE(arena, int, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        s->origins[rank] = ts_output_origin(&s->output, &startup->origins[rank]);
    }
    if (!s->output.finished && !ts_output_begin(&s->output, error)) {
        return false;
    }
    *s->state = (ts_sweep_state){.ranks = ranks,
                                 .jobs = startup->first_job[ranks],
                                 .damaged_bytes = ts_journal_damage(s->output.journal),
                                 .unlocked = ts_journal_is_unlocked(s->output.journal),
                                 .replaced = replaced != NULL,
                                 .totals = s->output.totals,
                                 .stop = s->output.finished ? TS_COMPLETE : TS_RUNNING};
    plan(s, arena);
    s->repeats = (ts_repeats){&s->manifest, s->settings->repeat, ranks == 1};
    s->fail_fast = ts_fail_fast_start(&s->manifest, arena);
    s->state->wanted = s->schedule.wanted;
    s->state->resumed = s->schedule.wanted - s->schedule.owed;
    s->started = s->synced = ts_now();
    show_state(s);
    return true;
}

static bool is_finished_everywhere(const sweeping *s) {
    ts_buffer flag = {0};
    *TS_PUSH(&flag, bool) = s->output.finished;
    ts_comm_broadcast(&flag);
    bool finished = *TS_ITEMS(&flag, bool);
    ts_buffer_free(&flag);
    return finished;
}

bool ts_sweep(ts_startup *startup, const ts_sweep_settings *settings, ts_arena *arena,
              ts_sweep_state *state, ts_error *error) {
    sweeping s = {startup, settings,
                  ts_config_manifest(&startup->config, startup->pool.settings.device, arena),
                  state};
    ts_dispatch_work work = {&s, assign, receive, receive_code, tick, pulse, finish, perform};
    *state = (ts_sweep_state){0};
    bool fine = ts_comm_agree(ts_comm().rank != 0 || open_output(&s, arena, error), error) &&
                (is_finished_everywhere(&s) || ts_drive(&work, &startup->pool, &startup->code_log,
                                                        startup->jobs, settings->seconds, error));
    if (!fine && s.output.journal && error->fault == TS_SYSTEM) {
        ts_error cause = *error;
        ts_error_set(error, TS_SYSTEM,
                     "%.1800s. The results so far are kept; run the same command to go on",
                     cause.message);
    }
    ts_schedule_free(&s.schedule);
    ts_repeats_free(&s.repeats);
    ts_output_close(&s.output);
    return fine;
}
