#include "sweep/sweep.h"

#include "core/system.h"
#include "sweep/batch.h"
#include "sweep/cross_check.h"
#include "sweep/fail_fast.h"
#include "sweep/mpi/comm.h"

#include <math.h>

/* A kill loses the work since the last report. */
#define REPORT_SECONDS 0.5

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
    ts_coordinator coordinator; /* first, since its own callbacks are given this struct */
    ts_manifest manifest;       /* the jobs' copy, which never changes */

    /* On rank 0. */
    ts_repeats repeats;
    ts_fail_fast fail_fast;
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
    ts_batch_context batch_context = {&s->coordinator.startup->config, &s->manifest, job->pool,
                                      &job->arena};
    const char *batch = item + sizeof(item_kind);
    ts_buffer report = {0};
    bool fine = true;
    if (*(const item_kind *)item == REPEAT) {
        fine = report_repeat(&batch_context, job, s->coordinator.startup->here, batch,
                             size - sizeof(item_kind), &report, error);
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

static bool assign(void *context, ts_job_id job, ts_buffer *item) {
    sweeping *s = context;
    size_t kind_at = item->size;
    *TS_PUSH(item, item_kind) = REPEAT;
    if (ts_repeats_assign(&s->repeats, job.rank, ts_job_number(&s->coordinator, job), item)) {
        return true;
    }
    *(item_kind *)(item->data + kind_at) = FRESH;
    ts_span span;
    if (!ts_schedule_next(&s->coordinator.schedule, ts_job_number(&s->coordinator, job), ts_now(),
                          &span)) {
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
        s->coordinator.state->phases[phase] += head->phases[phase];
    }
    if (head->kind == REPEAT) {
        return !ts_repeats_settle(&s->repeats, ts_job_number(&s->coordinator, job)) ||
               ts_journal_put_batch(s->coordinator.output.journal, &s->manifest, batch, size,
                                    error);
    }
    ts_span *span = (ts_span *)batch;
    span->origin = s->coordinator.origins[job.rank];
    if (ts_schedule_credit(&s->coordinator.schedule, ts_job_number(&s->coordinator, job), span,
                           head->seconds, ts_now()) == 0) {
        /* Another job was given these cases too, and was quicker. It may not have seen a fault that
         * comes and goes, so findings are kept. */
        return head->findings == 0 || ts_journal_put_batch(s->coordinator.output.journal,
                                                           &s->manifest, batch, size, error);
    }
    s->coordinator.state->findings += head->findings;
    s->gave_up =
        s->gave_up || !ts_fail_fast_check(&s->fail_fast, batch, size, head->seconds, &s->why);
    ts_repeats_hold(&s->repeats, job.rank, head->seconds, &batch, &size);
    return size == sizeof *span ||
           ts_journal_put_batch(s->coordinator.output.journal, &s->manifest, batch, size, error);
}

static bool tick(void *context, bool *complete, ts_error *error) {
    sweeping *s = context;
    bool fine = ts_repeats_release(&s->repeats, false, s->coordinator.output.journal, error) &&
                ts_coordinator_tick(context, complete, error);
    *complete = (*complete && s->repeats.held.size == 0) || s->gave_up;
    return fine;
}

static bool finish(void *context, ts_stop why, ts_error *error) {
    sweeping *s = context;
    if (!ts_repeats_release(&s->repeats, true, s->coordinator.output.journal, error) ||
        !ts_coordinator_finish(context, why, error)) {
        return false;
    }
    *error = s->why;
    return !s->gave_up || s->coordinator.schedule.owed == 0;
}

static bool begin(sweeping *s, ts_arena *arena, ts_error *error) {
    ts_coordinator *c = &s->coordinator;
    const ts_config *config = &c->startup->config;
    ts_span *wanted = TS_TAKE(arena, ts_span, config->suite_count);
    double timeout = 0;
    for (int i = 0; i < config->suite_count; i++) {
        wanted[i] = ts_shard_of((ts_span){i, 0, 0, s->manifest.suites[i].cases}, c->settings);
        timeout = fmax(timeout, config->suites[i].kernel_set.timeout);
    }
    s->repeats = (ts_repeats){&s->manifest, c->settings->repeat, ts_comm().size == 1};
    s->fail_fast = ts_fail_fast_start(&s->manifest, arena);
    return ts_coordinator_open(c, config, s->manifest, arena, error) &&
           ts_coordinator_begin(c, wanted, timeout, error);
}

bool ts_sweep(ts_startup *startup, const ts_sweep_settings *settings, ts_arena *arena,
              ts_sweep_state *state, ts_error *error) {
    sweeping s = {{startup, settings, state},
                  ts_config_manifest(&startup->config, startup->pool.settings.device, arena)};
    ts_dispatch_work work = {
        &s,     assign, receive, ts_coordinator_receive_code, tick, ts_coordinator_pulse,
        finish, perform};
    *state = (ts_sweep_state){0};
    bool has_begun = ts_comm().rank != 0 || begin(&s, arena, error);
    bool fine = ts_coordinator_drive(&s.coordinator, has_begun, &work, error);
    ts_repeats_free(&s.repeats);
    return fine;
}
