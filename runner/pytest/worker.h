/* One process that has collected the user's tests, and runs them on request. */
#ifndef TS_RUNNER_PYTEST_WORKER_H
#define TS_RUNNER_PYTEST_WORKER_H

#include "core/code_list.h"
#include "core/text.h"
#include "runner/pool/worker_process.h"
#include "runner/pytest/protocol.h"

/* Set the first three fields, and zero the rest. */
typedef struct ts_pytest_worker {
    ts_worker_process process;
    double timeout;          /* of one test */
    ts_buffer *descriptions; /* takes the packed messages that describe tests and assertions */
    json_t *facts;           /* that it gave when it was last ready */
    ts_buffer excused;       /* the ids of tests that have had their second chance, until cleared */
} ts_pytest_worker;

/* Starts it and waits for the collection, unless it is running. */
bool ts_pytest_worker_start(ts_pytest_worker *worker, ts_error *error);

typedef enum ts_pytest_ending {
    TS_PYTEST_FINISHED,
    TS_PYTEST_LOST_TEST, /* to a crash or a hang. The last result says so, and the worker is gone */
    TS_PYTEST_LOST_WORKER, /* between tests, or to a signal from outside. No test is blamed */
    TS_PYTEST_CANCELLED,
    TS_PYTEST_BROKE /* as the error says */
} ts_pytest_ending;

/* Runs one trial, and appends the packed results. `ids` holds uint64_ts: the tests to skip; or, if
 * `alone`, the only ones to run, in a process that has run nothing, and with no failure hidden. */
ts_pytest_ending ts_pytest_worker_run(ts_pytest_worker *worker, int64_t trial, const ts_buffer *ids,
                                      bool alone, ts_buffer *results, ts_error *error);

/* As ts_pool_log_again. The worker must be running. */
bool ts_pytest_worker_log_again(ts_pytest_worker *worker, const ts_code *code, ts_error *error);

void ts_pytest_worker_close(ts_pytest_worker *worker);

/* An id as the manifest spells it. */
ts_shown ts_show_id(uint64_t id);

#endif
