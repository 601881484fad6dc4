/* Hands items of work from rank 0 to the jobs of every rank, and brings their reports back. It does
 * not know what either means. A rank's main thread only passes messages, and its jobs compute
 * beside it, so a long item never keeps another rank waiting. */
#ifndef TS_SWEEP_MPI_DISPATCH_H
#define TS_SWEEP_MPI_DISPATCH_H

#include "runner/pool/code_log.h"
#include "runner/pool/pool.h"

enum {
    TS_MAX_JOBS = 1024 /* in one rank */
};

typedef struct ts_job_threads ts_job_threads;

/* One thread of a rank. Its pool and its arena are its own, and last from item to item. */
typedef struct ts_job {
    ts_job_threads *threads;
    int number; /* within its rank */
    ts_pool *pool;
    ts_arena arena;
} ts_job;

/* A job, as rank 0 knows it. */
typedef struct ts_job_id {
    int rank;
    int number;
} ts_job_id;

typedef enum ts_stop {
    TS_RUNNING,
    TS_COMPLETE,
    TS_OUT_OF_TIME,
    TS_SIGNALLED /* SIGUSR1, SIGINT or SIGTERM reached some rank */
} ts_stop;

typedef struct ts_dispatch_work {
    void *context;

    /* On the main thread of rank 0. */

    /* A job is idle, so all its reports have arrived. Appends an item, or returns false for "not
     * now", and is then asked again. */
    bool (*assign)(void *context, ts_job_id job, ts_buffer *item);
    /* The report may be changed, and is aligned for any type. */
    bool (*receive)(void *context, ts_job_id job, char *report, size_t size, ts_error *error);
    /* Takes code that a rank's workers have loaded, before any report that depends on it. */
    bool (*receive_code)(void *context, const ts_code_list *code, ts_error *error);
    /* Called after each burst of messages, and at least ten times a second. */
    bool (*tick)(void *context, bool *complete, ts_error *error);
    /* May be NULL. Called about once a second for each rank that is alive, busy or not. */
    void (*pulse)(void *context, int rank);
    /* Called once, unless something failed, and before any wait for a rank that has stalled. */
    bool (*finish)(void *context, ts_stop why, ts_error *error);

    /* On the jobs' threads, on every rank. The item is aligned for any type. */
    bool (*perform)(void *context, ts_job *job, const char *item, size_t size, ts_error *error);
    /* May be NULL. The job's last call, in which to end any workers that are not of its pool. */
    void (*retire)(void *context, ts_job *job);
} ts_dispatch_work;

/* Sends a report to rank 0, at any time during an item. */
void ts_job_report(ts_job *job, const void *report, size_t size);

/* True once the run is ending: report what is done, and return. */
bool ts_job_should_stop(const ts_job *job);

/* Makes SIGUSR1, SIGINT and SIGTERM end a run in good order. Call it before any slow start-up. A
 * second SIGINT or SIGTERM kills as usual, and nothing depends on a handler having run. */
void ts_catch_stop_signals(void);

/* For the `cancel` of the pool that ts_drive gets, so that a run can end while a kernel hangs. */
const atomic_bool *ts_drive_cancel_flag(void);

/* Every rank calls it. The first job uses `pool`, and the others pools with its settings. With
 * `seconds` above 0 the work stops after that long. Any rank's failure comes out on rank 0 alone.
 */
bool ts_drive(const ts_dispatch_work *work, ts_pool *pool, ts_code_log *code_log, int jobs,
              double seconds, ts_error *error);

#endif
