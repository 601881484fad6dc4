#include "runner/pool/pool.h"

#include "core/kernel_name.h"
#include "core/system.h"
#include "runner/pool/mps.h"
#include "runner/pool/optional_features.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert((int)TS_WIRE_CHOICES == (int)TS_MAX_CHOICES, "a worker must hear of every choice");

enum {
    /* Past this, a sampled case's memory is given back at once, with the worker that maps it: the
     * next kernel, or the next case, needs as much again. */
    LARGEST_KEPT_REGION = 256 << 20
};

static bool is_built_in(const char *kernel) {
    return ts_kernel_is_of(kernel, "fused") || ts_kernel_is_of(kernel, "unfused") ||
           ts_kernel_is_of(kernel, "planted");
}

static ts_worker_process *new_worker(ts_pool *pool, bool in_python) {
    ts_arena *arena = &pool->arena;
    const char **command = TS_ZEROS(arena, const char *, 5);
    if (in_python) {
        command[0] = ts_python_interpreter(arena);
        command[1] = "-u";
        command[2] = ts_own_file(arena, "python/tolsweep/worker/__main__.py");
        command[3] = ts_own_file(arena, "tolsweep-python-worker.so");
    } else {
        command[0] = ts_own_file(arena, "tolsweep-worker");
    }
    ts_worker_process *worker = TS_TAKE(&pool->arena, ts_worker_process, 1);
    *worker = (ts_worker_process){command, pool->settings.folder, pool->settings.cancel,
                                  pool->settings.code_log};
    return worker;
}

static ts_worker_process *built_in_worker(ts_pool *pool) {
    pool->built_in = pool->built_in ? pool->built_in : new_worker(pool, false);
    return pool->built_in;
}

static int copy_names(ts_wire_name *to, ts_names names) {
    int count = 0;
    for (; ts_name_at(names, count); count++) {
        snprintf(to[count], sizeof *to, "%s", ts_name_at(names, count));
    }
    return count;
}

static void mark_kinds(const ts_op *op, ts_open_request *names) {
    names->saved_inputs = ts_op_saved_inputs(op);
    names->is_made = op->is_made;
    for (int i = 0; i < TS_MAX_OPTIONS; i++) {
        names->integer_options |= (uint32_t)(op->options[i].kind == TS_INTEGER) << i;
        names->conventions |= (uint32_t)op->options[i].is_convention << i;
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        names->statistics |= (uint32_t)(op->outputs[i].role == TS_STATISTIC) << i;
    }
}

static void send_names(const ts_pool *pool, const ts_worker_process *worker, ts_request_kind kind,
                       const char *kernel, const ts_op *op) {
    ts_request request;
    memset(&request, 0, sizeof request);
    request.kind = kind;
    ts_open_request names = {.device = pool->settings.device,
                             .logs_code = pool->settings.code_log > 0 && worker != pool->built_in,
                             .local_rank = pool->settings.local_rank};
    snprintf(names.kernel, sizeof names.kernel, "%s", kernel);
    snprintf(names.op, sizeof names.op, "%s", op->name);
    names.input_count = copy_names(names.inputs, TS_ALL_NAMES(op->inputs));
    names.output_count = copy_names(names.outputs, TS_ALL_NAMES(op->outputs));
    names.option_count = copy_names(names.options, TS_ALL_NAMES(op->options));
    for (int i = 0; i < names.option_count; i++) {
        copy_names(names.choices[i], TS_ALL_NAMES(op->options[i].choices));
    }
    mark_kinds(op, &names);
    ts_worker_process_send(worker, &request, sizeof request);
    ts_worker_process_send(worker, &names, sizeof names);
}

static bool explain_no_worker(const ts_open_kernel *kernel, ts_error *error) {
    if (error->fault == TS_BAD_INPUT && ts_kernel_is_python(kernel->name)) {
        ts_error cause = *error;
        ts_error_set(error, TS_BAD_INPUT,
                     "kernel \"%s\": %s; set TOLSWEEP_PYTHON to a Python interpreter", kernel->name,
                     cause.message);
    }
    return false;
}

/* Starts the kernel's worker and opens the kernel in it, unless both are so already. */
static bool make_ready(const ts_pool *pool, ts_open_kernel *kernel, bool may_retry,
                       ts_error *error) {
    ts_worker_process *worker = kernel->worker;
    if (kernel->generation == 0 && pool->settings.device == TS_CUDA && !ts_refuse_mps(error)) {
        return false;
    }
    if (!ts_worker_process_start(worker, error)) {
        return explain_no_worker(kernel, error);
    }
    if (kernel->generation == worker->generation) {
        return true;
    }
    send_names(pool, worker, TS_REQUEST_OPEN, kernel->name, kernel->op);
    ts_open_reply reply;
    ts_ending ending = ts_worker_process_wait(worker, &reply, sizeof reply, 0, error);
    if (ending == TS_KILLED && may_retry) {
        return make_ready(pool, kernel, false, error);
    }
    if (ending != TS_ANSWERED) {
        /* Dying on its first load is the kernel's doing. Later, it has been seen to load. */
        error->fault = ending == TS_DIED && kernel->generation == 0 ? TS_BAD_INPUT : TS_SYSTEM;
        if (ts_kernel_is_python(kernel->name)) {
            ts_error_prefix(error, "in %s (TOLSWEEP_PYTHON names the interpreter)",
                            worker->command[0]);
        }
        return ts_fail_in(error, "while loading kernel \"%s\"", kernel->name);
    }
    if (reply.slot < 0) {
        *error = reply.error;
        return false;
    }
    if (kernel->generation > 0 && strcmp(kernel->facts.version, reply.facts.version) != 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "kernel \"%s\" has changed during the run, from %s to %s. The results so "
                       "far are of the "
                       "first; put its file back to go on, or choose another output",
                       kernel->name, kernel->facts.version, reply.facts.version);
    }
    kernel->facts = reply.facts;
    kernel->slot = reply.slot;
    kernel->generation = worker->generation;
    return true;
}

bool ts_pool_open(ts_pool *pool, const char *name, const ts_op *op, ts_open_kernel **kernel,
                  ts_error *error) {
    ts_worker_process *worker = NULL;
    for (int64_t i = 0; i < TS_LENGTH(&pool->kernels, void *); i++) {
        ts_open_kernel *known = TS_ITEMS(&pool->kernels, void *)[i];
        worker = strcmp(known->name, name) == 0 ? known->worker : worker;
        if (known->op == op && strcmp(known->name, name) == 0) {
            *kernel = known;
            return make_ready(pool, known, true, error);
        }
    }
    if (strlen(name) >= TS_WIRE_TEXT) {
        return ts_fail(error, TS_BAD_INPUT, "a kernel's name has under %d bytes", TS_WIRE_TEXT);
    }
    if (!worker) {
        worker =
            is_built_in(name) ? built_in_worker(pool) : new_worker(pool, ts_kernel_is_python(name));
    }
    *kernel = TS_TAKE(&pool->arena, ts_open_kernel, 1);
    **kernel = (ts_open_kernel){ts_arena_format(&pool->arena, "%s", name), op, .worker = worker};
    *TS_PUSH(&pool->kernels, void *) = *kernel;
    return make_ready(pool, *kernel, true, error);
}

ts_pool *ts_pool_references(ts_pool *pool, const char *folder) {
    if (!pool->references) {
        pool->references = TS_ZEROS(&pool->arena, ts_pool, 1);
        pool->references->settings = pool->settings;
        pool->references->settings.device = TS_CPU;
        pool->references->settings.folder = folder;
    }
    return pool->references;
}

bool ts_pool_list(ts_pool *pool, const ts_op *op, ts_arena *arena, const ts_kernel_entry **entries,
                  int *count, ts_error *error) {
    ts_worker_process *worker = built_in_worker(pool);
    if (!ts_worker_process_start(worker, error)) {
        return false;
    }
    send_names(pool, worker, TS_REQUEST_LIST, "", op);
    uint64_t size;
    if (ts_worker_process_wait(worker, &size, sizeof size, 0, error) != TS_ANSWERED) {
        return ts_fail_in(error, "while listing kernels");
    }
    char *text = TS_ZEROS(arena, char, size + 2);
    if (ts_worker_process_wait(worker, text, size, 0, error) != TS_ANSWERED) {
        return ts_fail_in(error, "while listing kernels");
    }
    ts_buffer list = {0};
    for (const char *at = text; at < text + size;) {
        const char *description = at + strlen(at) + 1;
        *TS_PUSH(&list, ts_kernel_entry) = (ts_kernel_entry){at, description};
        at = description + strlen(description) + 1;
    }
    *count = (int)TS_LENGTH(&list, ts_kernel_entry);
    *entries = ts_buffer_finish(&list, arena);
    return true;
}

static void charge(ts_outcome *outcome, ts_ending ending, const ts_error *how, ts_arena *arena) {
    *outcome = (ts_outcome){.status = ending == TS_HUNG ? TS_TIMEOUT : TS_CRASH,
                            .message = ts_arena_format(arena, "%s", how->message),
                            .seconds = NAN};
}

static void send_calls(const ts_pool *pool, const ts_open_kernel *kernel, ts_calls *calls,
                       ts_stage *stage) {
    /* A CPU kernel gets the job's core to itself, so that its time means something. */
    if (calls->meanwhile && kernel->facts.device == TS_CPU) {
        calls->meanwhile(calls->context);
    }
    if (kernel->worker == pool->built_in && pool->settings.device == TS_CPU) {
        ts_worker_process_pin_to_core(kernel->worker);
    }
    stage->request.slot = kernel->slot;
    ts_worker_process_send(kernel->worker, &stage->request, sizeof stage->request);
    if (calls->meanwhile && kernel->facts.device != TS_CPU) {
        calls->meanwhile(calls->context);
    }
    calls->meanwhile = NULL;
}

static ts_separation separation_for(const ts_pool *pool, const ts_open_kernel *kernel) {
    if (kernel->worker == pool->built_in) {
        return TS_BATCH_MARGINS;
    }
    return kernel->facts.device == TS_CPU ? TS_ISOLATED : TS_CALL_MARGINS;
}

/* What one round trip came to. */
typedef struct attempt {
    ts_ending ending;
    int finished;       /* calls, from the first, that now have an outcome */
    bool knows_culprit; /* the next call is the one that failed */
    bool has_fatal; /* or else the worker has explained a later one, which has its outcome too: */
    int fatal;
} attempt;

static void collect(const ts_calls *calls, const ts_stage *stage, const char *region, int call,
                    ts_outcome *outcome, ts_arena *arena) {
    ts_resident *resident = calls->resident;
    if (!resident) {
        ts_stage_collect(stage, region, call, outcome, arena);
        return;
    }
    resident->stage = *stage;
    resident->is_odd = ts_stage_collect_reply(stage, region, outcome, arena);
    resident->has_returned = outcome->status != TS_ERROR;
    if (outcome->status == TS_ERROR && atomic_load(&((const ts_progress *)region)->refused)) {
        resident->is_withdrawn = true;
        resident->refusal = outcome->message;
    }
}

static bool try_calls(ts_pool *pool, ts_open_kernel *kernel, ts_calls *calls,
                      ts_outcome *const *outcomes, attempt *tried, ts_arena *arena,
                      ts_error *error) {
    ts_worker_process *worker = kernel->worker;
    if (!make_ready(pool, kernel, true, error)) {
        return false;
    }
    ts_stage stage = {calls->trials, calls->count, calls->output_poison,
                      separation_for(pool, kernel), calls->resident != NULL};
    if (!ts_stage_calls(worker, &stage, arena, error)) {
        return false;
    }
    if (calls->resident && !calls->resident->lay_out(calls->resident->context, &stage)) {
        calls->resident->is_withdrawn = true;
        *tried = (attempt){TS_ANSWERED, calls->count};
        return true;
    }
    send_calls(pool, kernel, calls, &stage);
    char reply;
    ts_ending ending = ts_worker_process_wait(worker, &reply, 1, calls->timeout, error);
    if (ending == TS_CANCELLED) {
        return false;
    }
    const ts_progress *progress = (const ts_progress *)worker->region;
    int finished = atomic_load(&progress->finished);
    *tried = (attempt){ending, 0, calls->count == 1};
    int fatal = atomic_load(&progress->fatal);
    if (ending == TS_ANSWERED) {
        *tried = (attempt){ending, calls->count, false};
    } else if (kernel->facts.device != TS_CPU && fatal >= 0 && fatal < calls->count) {
        *tried = (attempt){ending, .has_fatal = true, .fatal = fatal};
        collect(calls, &stage, worker->region, fatal, outcomes[fatal], arena);
    } else if (atomic_load(&progress->current) == finished && finished >= 0 &&
               finished < calls->count) {
        *tried = (attempt){ending, finished, true};
    }
    for (int i = 0; i < tried->finished; i++) {
        collect(calls, &stage, worker->region, i, outcomes[i], arena);
    }
    if (atomic_load(&progress->spoiled)) {
        ts_worker_process_stop(worker);
    }
    /* A batch ends at its first large case. */
    if (calls->trials[calls->count - 1].instance.sample &&
        stage.request.data_end > LARGEST_KEPT_REGION) {
        ts_worker_process_close(worker);
    }
    return true;
}

static bool call_until_done(ts_pool *pool, ts_open_kernel *kernel, const ts_calls *calls,
                            ts_outcome *const *outcomes, ts_arena *arena, ts_error *error) {
    ts_calls rest = *calls;
    bool one_by_one = false;
    int retried = -1;
    int settled = -1;
    for (int done = 0; done < calls->count;) {
        if (done == settled) {
            done++;
            continue;
        }
        rest.trials = calls->trials + done;
        rest.count = one_by_one ? 1 : calls->count - done;
        attempt tried;
        if (!try_calls(pool, kernel, &rest, outcomes + done, &tried, arena, error)) {
            return false;
        }
        settled = tried.has_fatal ? done + tried.fatal : settled;
        done += tried.finished;
        one_by_one |= tried.ending != TS_ANSWERED && !tried.knows_culprit;
        /* A kill may have come from an operator or for a neighbour's memory, and earlier calls may
         * have leaked. Either is charged only if the same call meets it again in a new worker. */
        bool in_doubt = tried.ending == TS_KILLED || tried.ending == TS_OVERGROWN;
        if (tried.knows_culprit && in_doubt && retried != done) {
            retried = done;
        } else if (tried.knows_culprit) {
            charge(outcomes[done++], tried.ending, error, arena);
        }
    }
    return true;
}

/* The cases that a plugin has not said it takes never reach it. The others stay one batch. */
static bool call_those_taken(ts_pool *pool, ts_open_kernel *kernel, const ts_calls *calls,
                             ts_outcome *const *outcomes, ts_arena *arena, ts_error *error) {
    ts_trial *trials = TS_TAKE(arena, ts_trial, calls->count);
    ts_outcome **theirs = ts_arena_take(arena, (size_t)calls->count, sizeof(void *));
    ts_calls taken = *calls;
    taken.trials = trials;
    taken.count = 0;
    for (int i = 0; i < calls->count; i++) {
        const char *extra = ts_extra_lacked(kernel, &calls->trials[i].instance.problem, arena);
        if (extra) {
            const char *why = ts_arena_format(
                arena, "the case needs %s, which the plugin's TS_TAKES does not name", extra);
            *outcomes[i] = (ts_outcome){.status = TS_UNSUPPORTED, .message = why, .seconds = NAN};
        } else {
            trials[taken.count] = calls->trials[i];
            theirs[taken.count++] = outcomes[i];
        }
    }
    if (taken.count == 0 && calls->meanwhile) {
        calls->meanwhile(calls->context);
    }
    return call_until_done(pool, kernel, &taken, theirs, arena, error);
}

bool ts_pool_call(ts_pool *pool, ts_open_kernel *kernel, const ts_calls *calls,
                  ts_outcome *const *outcomes, ts_arena *arena, ts_error *error) {
    bool takes_all = true;
    for (int i = 0; takes_all && i < calls->count; i++) {
        takes_all = !ts_extra_lacked(kernel, &calls->trials[i].instance.problem, arena);
    }
    bool called = takes_all ? call_until_done(pool, kernel, calls, outcomes, arena, error)
                            : call_those_taken(pool, kernel, calls, outcomes, arena, error);
    if (!called) {
        return false;
    }
    for (int i = 0; i < calls->count; i++) {
        outcomes[i]->precision =
            ts_precision_merge(&calls->trials[i].instance.precision, &kernel->facts.precision);
    }
    return true;
}

static void dismiss_workers(ts_pool *pool) {
    for (int64_t i = 0; i < TS_LENGTH(&pool->kernels, void *); i++) {
        ts_open_kernel *kernel = TS_ITEMS(&pool->kernels, void *)[i];
        ts_worker_process_dismiss(kernel->worker);
    }
    if (pool->references) {
        dismiss_workers(pool->references);
    }
}

void ts_pool_close(ts_pool *pool) {
    dismiss_workers(pool);
    for (int64_t i = 0; i < TS_LENGTH(&pool->kernels, void *); i++) {
        ts_open_kernel *kernel = TS_ITEMS(&pool->kernels, void *)[i];
        ts_worker_process_close(kernel->worker);
    }
    if (pool->built_in) {
        ts_worker_process_close(pool->built_in);
    }
    if (pool->references) {
        ts_pool_close(pool->references);
        pool->references = NULL;
    }
    ts_device_close(&pool->judge);
    ts_buffer_free(&pool->checked_on_card);
    ts_buffer_free(&pool->kernels);
    ts_arena_free(&pool->arena);
    pool->built_in = NULL;
}
