/* Runs one job's trials of a test suite. It outlives crashes, stops running broken tests, and
 * checks that a trial depends on its number alone. */
#ifndef TS_RUNNER_PYTEST_TRIALS_H
#define TS_RUNNER_PYTEST_TRIALS_H

#include "runner/pytest/worker.h"

/* It must stay where ts_trials_start puts it. */
typedef struct ts_trials {
    ts_pytest_worker main;
    ts_pytest_worker alone; /* replays tests apart from all others; it starts when first needed */
    ts_buffer descriptions; /* packed, until the caller clears them */
    ts_buffer as_written;   /* the packed results of the first trial 0, likewise */

    ts_buffer tests;     /* what this job has seen of each, in the order of their ids */
    int warm_generation; /* of the last main worker that has run trial 0 from end to end */
    int64_t count;       /* of other trials */
    double seconds, replay_seconds;
} ts_trials;

/* `process` is the model for its workers, none of which starts yet. */
void ts_trials_start(ts_trials *trials, ts_worker_process process, double timeout);

/* Runs trial 0, unless the main worker has. It shows a worker which failures the tests expect. */
ts_pytest_ending ts_trials_warm_up(ts_trials *trials, ts_error *error);

/* Fills `results` with packed messages, unless it is cancelled or breaks. */
ts_pytest_ending ts_trials_run(ts_trials *trials, int64_t trial, bool is_last, ts_buffer *results,
                               ts_error *error);

void ts_trials_close(ts_trials *trials);

#endif
