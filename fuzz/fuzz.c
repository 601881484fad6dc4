/* Moves tasks between the scheduler and the jobs. In a repeatable run, reports are handled in the
 * order in which their tasks were made, and a task is made only when an older one is handled. What
 * each task knows is then fixed, whichever job is quicker. */
#include "fuzz/fuzz.h"

#include "cases/config/draw.h"
#include "core/system.h"
#include "fuzz/scheduler.h"
#include "sweep/mpi/comm.h"

/* A kill loses the search since the last save, but never a finding. */
#define SAVE_SECONDS 2.0

typedef struct pending_task {
    ts_buffer item;   /* a ts_task, and what follows it */
    ts_buffer report; /* the latest that the job has sent */
    bool is_out, is_done;
    ts_job_id job;
    double started;
} pending_task;

/* Ends every report. */
typedef struct report_tail {
    bool is_last;
} report_tail;

typedef struct fuzzing {
    const ts_config *config;

    /* On rank 0. */
    ts_fuzz_scheduler scheduler;
    ts_buffer tasks; /* oldest first */
    double started, saved;
} fuzzing;

static void send_report(ts_job *job, const ts_buffer *report, bool is_last) {
    ts_buffer whole = {0};
    ts_buffer_append(&whole, report->data, report->size);
    TS_PUSH(&whole, report_tail)->is_last = is_last;
    ts_job_report(job, whole.data, whole.size);
    ts_buffer_free(&whole);
}

static void send_interim(ts_job *job, const ts_buffer *report) {
    send_report(job, report, false);
}

static bool perform(void *context, ts_job *job, const char *item, size_t size, ts_error *error) {
    (void)size;
    const fuzzing *z = context;
    const ts_task *task = (const ts_task *)item;
    const ts_suite *suite = &z->config->suites[task->suite];
    ts_task_context task_context = {suite,
                                    ts_target_kernel_set(suite, task->kernel),
                                    {task->bucket_count, (const ts_bucket *)(task + 1)},
                                    job};
    ts_buffer report = {0};
    ts_arena_clear(&job->arena);
    bool fine = task->finding == 0
                    ? ts_search(&task_context, &task->round, &report, error)
                    : ts_triage(&task_context, &task->triage, send_interim, &report, error);
    if (fine) {
        send_report(job, &report, true);
    }
    ts_buffer_free(&report);
    return fine;
}

static int task_count(const fuzzing *z) {
    return (int)TS_LENGTH(&z->tasks, pending_task);
}

static pending_task *task_at(const fuzzing *z, int index) {
    return &TS_ITEMS(&z->tasks, pending_task)[index];
}

static bool make_task(fuzzing *z) {
    pending_task made = {0};
    if (!ts_fuzz_scheduler_next(&z->scheduler, &made.item)) {
        return false;
    }
    *TS_PUSH(&z->tasks, pending_task) = made;
    return true;
}

/* Keeps about two tasks for each job, so that one slow task does not leave the others idle. */
static void fill_window(fuzzing *z) {
    int jobs = z->scheduler.state->jobs;
    while (z->scheduler.is_repeatable && task_count(z) < 2 * jobs - 1 && make_task(z)) {
    }
}

static bool assign(void *context, ts_job_id job, ts_buffer *item) {
    fuzzing *z = context;
    z->scheduler.state->seconds = ts_now() - z->started;
    int index = 0;
    while (index < task_count(z) && task_at(z, index)->is_out) {
        index++;
    }
    if (index == task_count(z) && (z->scheduler.is_repeatable || !make_task(z))) {
        return false;
    }
    pending_task *t = task_at(z, index);
    t->is_out = true;
    t->job = job;
    t->started = ts_now();
    ts_buffer_append(item, t->item.data, t->item.size);
    return true;
}

/* Handles the task's latest report, if it has one, and removes it. */
static bool retire(fuzzing *z, int index, ts_error *error) {
    pending_task t = *task_at(z, index);
    z->tasks.size -= sizeof t;
    memmove(task_at(z, index), task_at(z, index + 1), z->tasks.size - (size_t)index * sizeof t);
    bool fine = t.report.size == 0 ||
                ts_fuzz_scheduler_handle_report(&z->scheduler, TS_ITEMS(&t.item, ts_task),
                                                &t.report, error);
    ts_buffer_free(&t.item);
    ts_buffer_free(&t.report);
    return fine;
}

static bool receive(void *context, ts_job_id job, char *report, size_t size, ts_error *error) {
    fuzzing *z = context;
    int index = 0;
    pending_task *t = task_at(z, 0);
    while (!t->is_out || t->is_done || t->job.rank != job.rank || t->job.number != job.number) {
        t = task_at(z, ++index);
    }
    size -= sizeof(report_tail);
    t->is_done = ((const report_tail *)(report + size))->is_last;
    ts_buffer_clear(&t->report);
    ts_buffer_append(&t->report, report, size);
    if (!z->scheduler.is_repeatable) {
        return !t->is_done || retire(z, index, error);
    }
    while (task_count(z) > 0 && task_at(z, 0)->is_done) {
        if (!retire(z, 0, error)) {
            return false;
        }
        fill_window(z);
    }
    return true;
}

static bool receive_code(void *context, const ts_code_list *code, ts_error *error) {
    fuzzing *z = context;
    return ts_search_journal_add_code(&z->scheduler.state->folder.journal, code, error);
}

static bool tick(void *context, bool *complete, ts_error *error) {
    fuzzing *z = context;
    const ts_fuzz_settings *settings = z->scheduler.settings;
    ts_fuzz_state *state = z->scheduler.state;
    state->seconds = ts_now() - z->started;
    bool has_work = ts_fuzz_scheduler_has_work(&z->scheduler) || task_count(z) > 0;
    *complete = !has_work ||
                (settings->seconds > 0 && state->seconds > settings->seconds + TS_SHRINKING_GRACE);
    if (settings->watch) {
        settings->watch(settings->context, state);
    }
    if (ts_now() - z->saved < SAVE_SECONDS) {
        return true;
    }
    bool fine = ts_fuzz_scheduler_save(&z->scheduler, error);
    z->saved = ts_now();
    return fine;
}

static bool finish(void *context, ts_stop why, ts_error *error) {
    fuzzing *z = context;
    ts_fuzz_state *state = z->scheduler.state;
    double limit = z->scheduler.settings->seconds;
    state->stop = why == TS_COMPLETE && limit > 0 && state->seconds >= limit ? TS_OUT_OF_TIME : why;
    bool fine = true;
    while (fine && task_count(z) > 0) {
        const pending_task *t = task_at(z, 0);
        const ts_task *task = TS_ITEMS(&t->item, ts_task);
        if (t->is_out && !t->is_done && task->finding == 0 && state->stuck_target < 0) {
            state->stuck_target = task->target;
            state->stuck_seconds = ts_now() - t->started;
        }
        fine = retire(z, 0, error);
    }
    return fine && ts_fuzz_scheduler_save(&z->scheduler, error) &&
           ts_output_dir_finish(&state->folder, &state->search_state, error);
}

static bool open_folder(fuzzing *z, ts_startup *startup, ts_arena *arena, ts_error *error) {
    const ts_fuzz_settings *settings = z->scheduler.settings;
    ts_fuzz_state *state = z->scheduler.state;
    state->ranks = ts_comm().size;
    state->jobs = startup->first_job[state->ranks];
    state->search_state = ts_search_state_start(z->config, arena);
    state->folder = (ts_output_dir){settings->output, settings->config_path,
                                    startup->pool.settings.device, &startup->origins[0]};
    if (!ts_output_dir_open(&state->folder, startup, &settings->stale, &state->search_state,
                            error)) {
        return false;
    }
    state->cases = state->resumed = ts_search_state_coverage(&state->search_state).cases;
    z->scheduler.is_repeatable = state->ranks == 1 && settings->cases > 0;
    z->scheduler.promised = TS_ZEROS(arena, int64_t, state->search_state.target_count);
    z->started = z->saved = ts_now();
    fill_window(z);
    return ts_fuzz_scheduler_save(&z->scheduler, error);
}

bool ts_fuzz(ts_startup *startup, const ts_fuzz_settings *settings, ts_arena *arena,
             ts_fuzz_state *state, ts_error *error) {
    for (int i = 0; i < startup->config.suite_count; i++) {
        startup->config.suites[i].explores = true;
        startup->config.suites[i].cases = 1; /* a sweep's sample size is no part of a search */
    }
    *state = (ts_fuzz_state){.folder.journal.frames.fd = -1, .stuck_target = -1};
    fuzzing z = {&startup->config, {settings, state}};
    ts_dispatch_work work = {&z, assign, receive, receive_code, tick, NULL, finish, perform};
    bool fine = true;
    for (int i = 0; fine && i < startup->config.suite_count; i++) {
        fine = ts_suite_check_fit(&startup->config.suites[i], error);
    }
    fine = ts_comm_agree(fine && (ts_comm().rank != 0 || open_folder(&z, startup, arena, error)),
                         error) &&
           ts_drive(&work, &startup->pool, &startup->code_log, startup->jobs, 0, error);
    for (int i = 0; i < task_count(&z); i++) {
        ts_buffer_free(&task_at(&z, i)->item);
        ts_buffer_free(&task_at(&z, i)->report);
    }
    ts_buffer_free(&z.tasks);
    ts_buffer_free(&z.scheduler.dropped);
    return fine;
}

void ts_fuzz_free(ts_fuzz_state *state) {
    ts_output_dir_close(&state->folder);
    ts_search_state_free(&state->search_state);
}
