#include "sweep/pytest/driver.h"

#include "analysis/assertions/answer.h"
#include "analysis/store/assertion_table.h"
#include "analysis/store/record.h"
#include "core/system.h"
#include "runner/pool/mps.h"
#include "runner/pytest/trials.h"
#include "sweep/mpi/affinity.h"
#include "sweep/mpi/comm.h"
#include "sweep/pytest/cards.h"
#include "sweep/pytest/device_code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>

/* A job's report is this, and then a worker's packed messages. */
typedef struct report_head {
    int64_t trial;
    double seconds;
} report_head;

typedef struct driving {
    ts_coordinator coordinator; /* first, since its own callbacks are given this struct */
    const ts_pytest_settings *pytest;
    ts_trials *trials; /* of each of this rank's jobs */
    ts_span wanted;    /* its suite is known on rank 0 alone */

    /* On rank 0. */
    const char *device;
    bool holds_trial_0;
} driving;

static void report(ts_job *job, report_head head, ts_buffer *descriptions, ts_buffer *results) {
    ts_buffer bytes = {0};
    ts_buffer_append(&bytes, &head, sizeof head);
    ts_buffer_append(&bytes, descriptions->data, descriptions->size);
    ts_buffer_append(&bytes, results->data, results->size);
    ts_job_report(job, bytes.data, bytes.size);
    ts_buffer_free(&bytes);
    ts_buffer_free(descriptions);
    ts_buffer_free(results);
}

/* Any assertion makes the trials worth running. So does a failed test, which may have stopped short
 * of its assertions. */
static bool check_worth_trials(const ts_buffer *as_written, ts_error *error) {
    bool has_passed = false;
    size_t at = 0;
    for (ts_pytest_message *message; (message = ts_pytest_next(as_written, &at));) {
        const ts_result *result = ts_pytest_result(message);
        if (result->verdict != TS_OK && result->verdict != TS_UNSUPPORTED) {
            return true;
        }
        has_passed |= result->verdict == TS_OK;
    }
    return ts_fail_unmeasured(has_passed, error);
}

static bool perform(void *context, ts_job *job, const char *item, size_t size, ts_error *error) {
    (void)size;
    const driving *d = context;
    ts_trials *trials = &d->trials[job->number];
    const ts_span *span = (const ts_span *)item;
    ts_pytest_ending ending = ts_trials_warm_up(trials, error);
    if (trials->as_written.size > 0) {
        if (!check_worth_trials(&trials->as_written, error)) {
            return false;
        }
        report(job, (report_head){0}, &trials->descriptions, &trials->as_written);
    }
    for (int64_t trial = span->first; trial < span->first + span->count &&
                                      ending == TS_PYTEST_FINISHED && !ts_job_should_stop(job);
         trial++) {
        double start = ts_now();
        ts_buffer results = {0};
        ending = ts_trials_run(trials, trial, trial + 1 == d->wanted.first + d->wanted.count,
                               &results, error);
        if (ending == TS_PYTEST_FINISHED) {
            report(job, (report_head){trial, ts_now() - start}, &trials->descriptions, &results);
        }
        ts_buffer_free(&results);
    }
    return ending != TS_PYTEST_BROKE;
}

static void retire(void *context, ts_job *job) {
    ts_trials_close(&((driving *)context)->trials[job->number]);
}

/* Any item brings trial 0, so it is in no schedule. If nothing else is owed, the item is empty. */
static bool assign(void *context, ts_job_id job, ts_buffer *item) {
    driving *d = context;
    ts_coordinator *c = &d->coordinator;
    ts_span span = {0};
    bool lacks_only_trial_0 = c->schedule.owed == 0 && !d->holds_trial_0;
    if (!lacks_only_trial_0 &&
        !ts_schedule_next(&c->schedule, ts_job_number(c, job), ts_now(), &span)) {
        return false;
    }
    ts_buffer_append(item, &span, sizeof span);
    return true;
}

static bool tick(void *context, bool *complete, ts_error *error) {
    bool fine = ts_coordinator_tick(context, complete, error);
    *complete &= ((const driving *)context)->holds_trial_0;
    return fine;
}

static bool receive_code(void *context, const ts_code_list *code, ts_error *error) {
    ts_arena arena = {0};
    ts_code_list filed = {0};
    ts_code_add_for_device(&filed, code, ((const driving *)context)->device, &arena);
    bool fine = ts_coordinator_receive_code(context, &filed, error);
    ts_arena_free(&arena);
    return fine;
}

static bool log_again(void *context, const ts_code *code, ts_error *error) {
    driving *d = context;
    ts_startup *startup = d->coordinator.startup;
    if (!ts_code_binds_device(code, d->device)) {
        return true;
    }
    bool fine = ts_pytest_worker_log_again(&d->trials[0].main, code, error);
    ts_code_list found = ts_code_log_read(&startup->code_log);
    ts_code_add_for_device(&startup->code, &found, d->device, d->coordinator.output.arena);
    return fine;
}

static bool add_descriptions(ts_output *output, const ts_buffer *messages, ts_error *error) {
    size_t at = 0;
    for (const ts_pytest_message *message; (message = ts_pytest_next(messages, &at));) {
        if (message->kind == TS_PYTEST_DESCRIPTION &&
            !ts_assertion_add(&output->manifest, ts_show_id(message->id).text,
                              ts_pytest_text(message), output->arena, error)) {
            return false;
        }
    }
    return true;
}

/* The journal learns of an assertion before any batch names it. */
static bool store_descriptions(ts_output *output, const ts_buffer *messages, ts_error *error) {
    int known = output->manifest.assertions.ids.count;
    return add_descriptions(output, messages, error) &&
           (output->manifest.assertions.ids.count == known ||
            ts_journal_put_manifest(output->journal, &output->manifest, error));
}

static bool store_trial(ts_output *output, ts_span span, const ts_buffer *messages,
                        ts_error *error) {
    ts_buffer results = {0};
    size_t at = 0;
    for (ts_pytest_message *message; (message = ts_pytest_next(messages, &at));) {
        ts_result *result = ts_pytest_result(message);
        int row = ts_assertion_find(&output->manifest.assertions, ts_show_id(message->id).text);
        if (result && row >= 0) {
            result->kernel = row;
            result->message = *ts_pytest_text(message) ? ts_pytest_text(message) : NULL;
            *TS_PUSH(&results, ts_result) = *result;
        }
    }
    ts_record record = {.result_count = (int)TS_LENGTH(&results, ts_result),
                        .results = TS_ITEMS(&results, ts_result)};
    ts_record_sort(&record);
    ts_buffer batch = {0};
    ts_buffer_append(&batch, &span, sizeof span);
    ts_record_pack(&record, &output->manifest.suites[span.suite], &batch);
    bool fine =
        ts_journal_put_batch(output->journal, &output->manifest, batch.data, batch.size, error);
    ts_buffer_free(&batch);
    ts_buffer_free(&results);
    return fine;
}

/* Every job runs trial 0, and the first to finish it stands for them all. */
static bool receive(void *context, ts_job_id job, char *bytes, size_t size, ts_error *error) {
    driving *d = context;
    ts_coordinator *c = &d->coordinator;
    const report_head *head = (const report_head *)bytes;
    ts_buffer messages = {bytes + sizeof *head, size - sizeof *head};
    ts_span span = {d->wanted.suite, c->origins[job.rank], head->trial, 1};
    bool is_new = head->trial == 0 ? !d->holds_trial_0
                                   : ts_schedule_credit(&c->schedule, ts_job_number(c, job), &span,
                                                        head->seconds, ts_now()) > 0;
    d->holds_trial_0 |= head->trial == 0;
    return store_descriptions(&c->output, &messages, error) &&
           (!is_new || store_trial(&c->output, span, &messages, error));
}

/* What makes a run the same run, and so what every worker is told. */
static json_t *identity_json(const ts_pytest_settings *pytest, ts_arena *arena) {
    return json_pack("{so so ss}", "arguments", ts_words_json(pytest->arguments), "helpers",
                     ts_words_json(pytest->helpers), "seed",
                     ts_arena_format(arena, "%" PRIu64, pytest->seed));
}

static const char *fact(const driving *d, const char *key) {
    return ts_json_text_at(d->trials[0].main.facts, key);
}

static const char *device_name(const driving *d, ts_arena *arena) {
    struct utsname system = {0};
    uname(&system);
    const char *name = d->pytest->device_name ? d->pytest->device_name : fact(d, "card");
    return name ? ts_valid_utf8(arena, name) : ts_arena_format(arena, "%s CPU", system.machine);
}

static bool holds_trial_0(ts_journal *journal, int suite) {
    ts_buffer held = {0};
    ts_journal_spans(journal, &held);
    bool holds = false;
    for (int64_t i = 0; i < TS_LENGTH(&held, ts_span); i++) {
        const ts_span *span = &TS_ITEMS(&held, ts_span)[i];
        holds |= span->suite == suite && span->first == 0;
    }
    ts_buffer_free(&held);
    return holds;
}

static bool begin(driving *d, ts_arena *arena, ts_error *error) {
    ts_coordinator *c = &d->coordinator;
    d->device = device_name(d, arena);
    ts_code_list loaded = c->startup->code;
    c->startup->code = (ts_code_list){0};
    ts_code_add_for_device(&c->startup->code, &loaded, d->device, arena);
    json_t *config = identity_json(d->pytest, arena);
    json_object_set_new(config, "folder", ts_json_text(c->startup->config.folder));
    json_object_set_new(
        config, "replay",
        json_pack("[oo]", ts_json_text(fact(d, "launcher")), ts_json_text(fact(d, "options"))));
    if (!ts_coordinator_open(c, NULL, ts_pytest_manifest(ts_json_finish(config, arena)), arena,
                             error)) {
        return false;
    }
    ts_manifest *manifest = &c->output.manifest;
    d->wanted.suite = ts_pytest_device(manifest, d->device, 0, arena);
    c->output.finished &= manifest->suites[d->wanted.suite].cases > d->pytest->trials;
    ts_pytest_device(manifest, d->device, d->pytest->trials + 1, arena);
    ts_span *wanted = TS_ZEROS(arena, ts_span, manifest->suite_count);
    wanted[d->wanted.suite] = d->wanted;
    /* The tests are known already, so too many of them are refused before any runs. */
    if (!add_descriptions(&c->output, &d->trials[0].descriptions, error) ||
        !ts_coordinator_begin(c, wanted, d->pytest->timeout, error)) {
        return false;
    }
    d->holds_trial_0 = holds_trial_0(c->output.journal, d->wanted.suite);
    return true;
}

static ts_worker_process model_worker(const driving *d, ts_names cards, ts_arena *arena) {
    json_t *settings = identity_json(d->pytest, arena);
    json_object_set_new(settings, "card", ts_json_text(ts_own_card(cards)));
    json_object_set_new(settings, "names_card", json_boolean(cards.count > 0));
    const char **command = TS_ZEROS(arena, const char *, 5);
    command[0] = ts_python_interpreter(arena);
    command[1] = ts_own_file(arena, "python/tolsweep/suites/__main__.py");
    command[2] = ts_own_file(arena, "tolsweep-pytest.so");
    command[3] = ts_json_finish(settings, arena);
    return (ts_worker_process){command, NULL, ts_drive_cancel_flag(),
                               d->coordinator.startup->code_log.fd};
}

/* The first job's worker collects the tests now, so that a failure comes before any file. */
static bool start_rank(driving *d, ts_arena *arena, ts_error *error) {
    ts_startup *startup = d->coordinator.startup;
    char *folder = realpath(".", NULL);
    startup->config.folder = ts_arena_format(arena, "%s", folder ? folder : ".");
    free(folder);
    ts_names cards = ts_visible_cards(arena);
    int cores = ts_claim_cores();
    int usual_jobs = cards.count > 0 ? 1 : (int)ts_min(cores, TS_MAX_JOBS);
    startup->jobs = d->pytest->jobs > 0 ? (int)d->pytest->jobs : usual_jobs;
    d->trials = TS_ZEROS(arena, ts_trials, startup->jobs);
    if ((cards.count > 0 && !ts_refuse_mps(error)) ||
        !ts_code_log_open(&startup->code_log, error)) {
        return false;
    }
    ts_worker_process model = model_worker(d, cards, arena);
    for (int i = 0; i < startup->jobs; i++) {
        ts_trials_start(&d->trials[i], model, d->pytest->timeout);
    }
    startup->log_again = log_again;
    startup->workers = d;
    return ts_pytest_worker_start(&d->trials[0].main, error);
}

static bool drive(driving *d, ts_arena *arena, ts_error *error) {
    ts_coordinator *c = &d->coordinator;
    ts_origin mine = {.device = fact(d, "card"), .details = fact(d, "version")};
    if (!ts_startup_gather(c->startup, mine, c->settings->stale.mixes_builds, arena, error)) {
        return false;
    }
    ts_dispatch_work work = {
        d,       assign, receive, receive_code, tick, ts_coordinator_pulse, ts_coordinator_finish,
        perform, retire};
    ts_catch_stop_signals();
    return ts_coordinator_drive(c, ts_comm().rank != 0 || begin(d, arena, error), &work, error);
}

bool ts_sweep_pytest(const ts_pytest_settings *pytest, const ts_sweep_settings *settings,
                     ts_arena *arena, ts_sweep_state *state, ts_error *error) {
    ts_startup startup = {0};
    driving d = {{&startup, settings, state},
                 pytest,
                 .wanted = ts_shard_of((ts_span){0, 0, 1, pytest->trials}, settings)};
    *state = (ts_sweep_state){0};
    bool fine = ts_comm_agree(start_rank(&d, arena, error), error) && drive(&d, arena, error);
    for (int i = 0; i < startup.jobs; i++) {
        ts_trials_close(&d.trials[i]);
    }
    ts_startup_close(&startup);
    return fine;
}
