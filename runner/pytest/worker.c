#include "runner/pytest/worker.h"

#include "analysis/assertions/observe.h"
#include "core/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_MESSAGE = 1 << 20,
    BETWEEN_TESTS = 0 /* in place of a test's id */
};

ts_shown ts_show_id(uint64_t id) {
    ts_shown shown;
    snprintf(shown.text, sizeof shown.text, "%016" PRIx64, id);
    return shown;
}

/* The tests share a process with what sends these, so nothing in one is trusted. */
static bool is_sound(ts_pytest_message *message) {
    const ts_result *result = ts_pytest_result(message);
    if (((const char *)(message + 1))[message->size - 1] != '\0') {
        return false;
    }
    return !result || (message->size > sizeof *result && (unsigned)result->dtype < TS_DTYPE_COUNT &&
                       (unsigned)result->verdict < TS_VERDICT_COUNT && result->reason == 0 &&
                       result->output == 0 && (unsigned)result->hull.size <= TS_HULL_SIZE);
}

static ts_ending receive(ts_pytest_worker *worker, double timeout, ts_buffer *bytes,
                         ts_error *how) {
    ts_pytest_message head;
    ts_ending ending = ts_worker_process_wait(&worker->process, &head, sizeof head, timeout, how);
    if (ending != TS_ANSWERED) {
        return ending;
    }
    if (head.size > 0 && head.size % 8 == 0 && head.size <= LARGEST_MESSAGE) {
        ts_buffer_clear(bytes);
        ts_buffer_append(bytes, &head, sizeof head);
        ending = ts_worker_process_wait(&worker->process, ts_buffer_grow(bytes, head.size),
                                        head.size, timeout, how);
        if (ending != TS_ANSWERED || is_sound(TS_ITEMS(bytes, ts_pytest_message))) {
            return ending;
        }
    }
    ts_worker_process_stop(&worker->process);
    ts_error_set(how, TS_SYSTEM, "it wrote to a file descriptor that is tolsweep's");
    return TS_DIED;
}

/* Descriptions may come at any time, and are set aside. */
static ts_ending next_message(ts_pytest_worker *worker, double timeout, ts_buffer *bytes,
                              ts_error *how) {
    ts_ending ending;
    while ((ending = receive(worker, timeout, bytes, how)) == TS_ANSWERED &&
           TS_ITEMS(bytes, ts_pytest_message)->kind == TS_PYTEST_DESCRIPTION) {
        ts_buffer_append(worker->descriptions, bytes->data, bytes->size);
    }
    return ending;
}

static bool read_greeting(ts_pytest_worker *worker, const ts_pytest_message *message,
                          ts_error *error) {
    json_decref(worker->facts);
    worker->facts = json_loads(ts_pytest_text(message), 0, NULL);
    if (message->kind == TS_PYTEST_READY) {
        return true;
    }
    ts_worker_process_stop(&worker->process);
    const char *reason = ts_json_text_at(worker->facts, "reason");
    return ts_fail(error, TS_BAD_INPUT, "%s", reason ? reason : "pytest did not start");
}

static bool collect(ts_pytest_worker *worker, ts_ending *ending, ts_error *error) {
    if (!ts_worker_process_start(&worker->process, error)) {
        ts_error cause = *error;
        return ts_fail(error, cause.fault,
                       "%.1800s; set TOLSWEEP_PYTHON to the interpreter that runs your tests",
                       cause.message);
    }
    ts_buffer bytes = {0};
    *ending = next_message(worker, 0, &bytes, error);
    bool is_ready = *ending == TS_ANSWERED
                        ? read_greeting(worker, TS_ITEMS(&bytes, ts_pytest_message), error)
                        : ts_fail_in(error, "pytest could not collect the tests");
    ts_buffer_free(&bytes);
    return is_ready;
}

bool ts_pytest_worker_start(ts_pytest_worker *worker, ts_error *error) {
    ts_ending ending = TS_ANSWERED;
    return worker->process.pid > 0 || collect(worker, &ending, error) ||
           (ending == TS_KILLED && collect(worker, &(ts_ending){0}, error));
}

static void send_request(const ts_pytest_worker *worker, json_t *request) {
    ts_arena arena = {0};
    const char *line = ts_arena_format(&arena, "%s\n", ts_json_finish(request, &arena));
    ts_worker_process_send(&worker->process, line, strlen(line));
    ts_arena_free(&arena);
}

static void add_lost_test(uint64_t id, ts_ending ending, double seconds, const ts_error *how,
                          ts_buffer *results) {
    ts_result lost = ts_observe_nothing();
    lost.verdict = ending == TS_HUNG ? TS_TIMEOUT : TS_CRASH;
    lost.flags = TS_ASSERTION_FAILED;
    lost.seconds = (float)seconds;
    ts_pytest_pack(TS_PYTEST_RESULT, id, &lost, how->message, strlen(how->message), results);
}

/* False if this test, or BETWEEN_TESTS, has been excused before. */
static bool excuse(ts_pytest_worker *worker, uint64_t test) {
    for (int64_t i = 0; i < TS_LENGTH(&worker->excused, uint64_t); i++) {
        if (TS_ITEMS(&worker->excused, uint64_t)[i] == test) {
            return false;
        }
    }
    *TS_PUSH(&worker->excused, uint64_t) = test;
    return true;
}

static ts_pytest_ending gather(ts_pytest_worker *worker, bool alone, ts_buffer *bytes,
                               ts_buffer *results, ts_error *error) {
    uint64_t test = BETWEEN_TESTS;
    double started = 0;
    size_t whole = results->size;
    ts_ending ending;
    while ((ending = next_message(worker, worker->timeout, bytes, error)) == TS_ANSWERED) {
        ts_pytest_message *message = TS_ITEMS(bytes, ts_pytest_message);
        if (message->kind == TS_PYTEST_DONE) {
            if (alone && message->id == 0) {
                ts_worker_process_stop(&worker->process);
            }
            return TS_PYTEST_FINISHED;
        }
        if (message->kind == TS_PYTEST_START) {
            test = message->id;
            started = ts_now();
        } else if (message->kind == TS_PYTEST_RESULT) {
            ts_buffer_append(results, bytes->data, bytes->size);
            bool ends_test = ts_is_outcome(ts_pytest_result(message));
            whole = ends_test ? results->size : whole;
            test = ends_test ? BETWEEN_TESTS : test;
        }
    }
    results->size = whole;
    if (ending == TS_CANCELLED) {
        return TS_PYTEST_CANCELLED;
    }
    if ((ending == TS_KILLED || test == BETWEEN_TESTS) && excuse(worker, test)) {
        return TS_PYTEST_LOST_WORKER;
    }
    if (test == BETWEEN_TESTS) {
        ts_error_prefix(error, "pytest ended twice in one trial, while no test was running");
        return TS_PYTEST_BROKE;
    }
    add_lost_test(test, ending, ts_now() - started, error, results);
    return TS_PYTEST_LOST_TEST;
}

ts_pytest_ending ts_pytest_worker_run(ts_pytest_worker *worker, int64_t trial, const ts_buffer *ids,
                                      bool alone, ts_buffer *results, ts_error *error) {
    if (!ts_pytest_worker_start(worker, error)) {
        bool is_cancelled = worker->process.cancel && atomic_load(worker->process.cancel);
        return is_cancelled ? TS_PYTEST_CANCELLED : TS_PYTEST_BROKE;
    }
    json_t *list = json_array();
    for (int64_t i = 0; i < TS_LENGTH(ids, uint64_t); i++) {
        json_array_append_new(list, json_string(ts_show_id(TS_ITEMS(ids, uint64_t)[i]).text));
    }
    send_request(worker,
                 json_pack("{sI so}", "trial", (json_int_t)trial, alone ? "only" : "skip", list));
    ts_buffer bytes = {0};
    ts_pytest_ending ending = gather(worker, alone, &bytes, results, error);
    ts_buffer_free(&bytes);
    return ending;
}

bool ts_pytest_worker_log_again(ts_pytest_worker *worker, const ts_code *code, ts_error *error) {
    send_request(worker, json_pack("{s[oo]}", "log_again", ts_json_text(code->name),
                                   ts_json_text(code->path)));
    ts_buffer bytes = {0};
    bool answered = next_message(worker, 0, &bytes, error) == TS_ANSWERED;
    ts_buffer_free(&bytes);
    return answered || ts_fail_in(error, "while looking for %s", code->path);
}

void ts_pytest_worker_close(ts_pytest_worker *worker) {
    ts_worker_process_close(&worker->process);
    json_decref(worker->facts);
    worker->facts = NULL;
    ts_buffer_free(&worker->excused);
}
