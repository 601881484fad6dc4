#include "sweep/coordinator.h"

#include "analysis/store/same_run.h"
#include "core/system.h"
#include "sweep/identity.h"
#include "sweep/mpi/comm.h"

/* A power cut loses the work since the last sync. */
#define SYNC_SECONDS 1.0

bool ts_coordinator_receive_code(void *context, const ts_code_list *code, ts_error *error) {
    ts_coordinator *c = context;
    if (c->settings->stale.mixes_builds) {
        return ts_output_add_code(&c->output, code, error);
    }
    const ts_manifest *earlier = &c->output.manifest;
    const char *newer =
        ts_code_newer_than_results(earlier, code, c->startup->config.folder, c->output.arena);
    if (newer) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s may hold results of other code: %s. Delete it to start afresh. If the "
                       "kernels compute the same, add --mix-builds",
                       c->output.path, newer);
    }
    return ts_check_code_unchanged(&earlier->code, code, error) &&
           ts_output_add_code(&c->output, code, error);
}

static void show_state(ts_coordinator *c) {
    c->state->done = c->schedule.wanted - c->schedule.owed;
    c->state->seconds = ts_now() - c->started;
    if (c->settings->watch) {
        c->settings->watch(c->settings->context, c->state);
    }
}

void ts_coordinator_pulse(void *context, int rank) {
    ts_coordinator *c = context;
    double now = ts_now();
    for (int job = c->startup->first_job[rank]; job < c->startup->first_job[rank + 1]; job++) {
        ts_schedule_heartbeat(&c->schedule, job, now);
    }
}

bool ts_coordinator_tick(void *context, bool *complete, ts_error *error) {
    ts_coordinator *c = context;
    *complete = c->schedule.owed == 0;
    show_state(c);
    if (ts_now() - c->synced < SYNC_SECONDS) {
        return true;
    }
    bool fine = ts_journal_sync(c->output.journal, error);
    c->synced = ts_now();
    return fine;
}

bool ts_coordinator_finish(void *context, ts_stop why, ts_error *error) {
    ts_coordinator *c = context;
    c->state->stop = why;
    show_state(c);
    double start = ts_now();
    bool fine = ts_output_export(&c->output, &c->state->totals, error);
    c->state->export_seconds = ts_now() - start;
    return fine;
}

ts_span ts_shard_of(ts_span all, const ts_sweep_settings *settings) {
    int64_t shards = ts_max(settings->shard_count, 1);
    int64_t first = all.count * settings->shard / shards;
    return (ts_span){all.suite, 0, all.first + first,
                     all.count * (settings->shard + 1) / shards - first};
}

/* Makes the output stale if its results are of other code. */
static bool look_for_changes(ts_coordinator *c, ts_arena *arena, ts_error *error) {
    const ts_manifest *earlier = &c->output.manifest;
    const char *changes;
    if (!ts_find_code_changes(c->startup, &earlier->code, arena, &changes, error)) {
        return false;
    }
    for (int rank = 0; !changes && rank < ts_comm().size; rank++) {
        changes = ts_changed_build(earlier, &c->startup->origins[rank], arena);
    }
    if (!changes) {
        changes = ts_code_newer_than_results(earlier, &c->startup->code, c->startup->config.folder,
                                             arena);
    }
    ts_output_note_changes(&c->output, changes);
    return true;
}

bool ts_coordinator_open(ts_coordinator *c, const ts_config *config, ts_manifest fresh,
                         ts_arena *arena, ts_error *error) {
    const ts_stale_policy *policy = &c->settings->stale;
    if (!ts_output_open(&c->output, c->settings->output, config, fresh, arena, error) ||
        !(c->output.stale || policy->mixes_builds || look_for_changes(c, arena, error))) {
        return false;
    }
    c->state->replaced = c->output.stale != NULL;
    if (!ts_output_settle_stale(&c->output, policy, error)) {
        return false;
    }
    ts_code_add_all(&c->output.manifest.code, &c->startup->code, arena);
    c->origins = TS_TAKE(arena, int, ts_comm().size);
    for (int rank = 0; rank < ts_comm().size; rank++) {
        c->origins[rank] = ts_output_origin(&c->output, &c->startup->origins[rank]);
    }
    return true;
}

bool ts_coordinator_begin(ts_coordinator *c, const ts_span *wanted, double timeout,
                          ts_error *error) {
    ts_output *output = &c->output;
    if (!output->finished && !ts_output_begin(output, error)) {
        return false;
    }
    int jobs = c->startup->first_job[ts_comm().size];
    ts_buffer held = {0};
    ts_journal_spans(output->journal, &held);
    c->schedule =
        ts_schedule_start(wanted, output->manifest.suite_count, &held, jobs, output->arena);
    ts_buffer_free(&held);
    c->schedule.owed = output->finished ? 0 : c->schedule.owed;
    c->schedule.timeout = timeout;
    *c->state = (ts_sweep_state){.ranks = ts_comm().size,
                                 .jobs = jobs,
                                 .wanted = c->schedule.wanted,
                                 .resumed = c->schedule.wanted - c->schedule.owed,
                                 .damaged_bytes = ts_journal_damage(output->journal),
                                 .unlocked = ts_journal_is_unlocked(output->journal),
                                 .replaced = c->state->replaced,
                                 .totals = output->totals,
                                 .stop = output->finished ? TS_COMPLETE : TS_RUNNING};
    c->started = c->synced = ts_now();
    show_state(c);
    return true;
}

static bool is_finished_everywhere(const ts_coordinator *c) {
    ts_buffer flag = {0};
    *TS_PUSH(&flag, bool) = c->output.finished;
    ts_comm_broadcast(&flag);
    bool finished = *TS_ITEMS(&flag, bool);
    ts_buffer_free(&flag);
    return finished;
}

bool ts_coordinator_drive(ts_coordinator *c, bool has_begun, const ts_dispatch_work *work,
                          ts_error *error) {
    ts_startup *startup = c->startup;
    bool fine = ts_comm_agree(has_begun, error) &&
                (is_finished_everywhere(c) || ts_drive(work, &startup->pool, &startup->code_log,
                                                       startup->jobs, c->settings->seconds, error));
    if (!fine && c->output.journal && error->fault == TS_SYSTEM) {
        ts_error cause = *error;
        ts_error_set(error, TS_SYSTEM,
                     "%.1800s. The results so far are kept; run the same command to go on",
                     cause.message);
    }
    ts_schedule_free(&c->schedule);
    ts_output_close(&c->output);
    return fine;
}
