/* A rank's job threads, and the messages between them and its main thread. Private to the driver.
 */
#ifndef TS_SWEEP_MPI_JOB_THREADS_H
#define TS_SWEEP_MPI_JOB_THREADS_H

#include "sweep/mpi/dispatch.h"

typedef enum ts_message_kind {
    /* To rank 0. */
    TS_MESSAGE_IDLE,
    TS_MESSAGE_REPORT,
    TS_MESSAGE_CODE,   /* holds packed entries of a ts_code_list */
    TS_MESSAGE_FAILED, /* holds a ts_error */
    TS_MESSAGE_SIGNALLED,
    TS_MESSAGE_PULSE,
    TS_MESSAGE_GONE, /* a rank's last */
    /* From rank 0. */
    TS_MESSAGE_ITEM,
    TS_MESSAGE_DRAIN, /* finish the cases in hand */
    TS_MESSAGE_HALT   /* drop them; rank 0's last */
} ts_message_kind;

/* Starts every message. Its size keeps what follows aligned. */
typedef struct ts_message {
    _Alignas(16) ts_message_kind kind;
    int job;
} ts_message;

ts_buffer ts_message_make(ts_message_kind kind, int job, const void *body, size_t size);

/* A thread that cannot be started is reported as a failed job. */
ts_job_threads *ts_job_threads_start(const ts_dispatch_work *work, ts_pool *pool,
                                     ts_code_log *code_log, int jobs, ts_arena *arena);

/* Takes the jobs' next message, waiting up to `seconds` for one. */
bool ts_job_threads_take(ts_job_threads *threads, double seconds, ts_buffer *message);

/* Takes an ITEM, DRAIN or HALT message. */
void ts_job_threads_give(ts_job_threads *threads, ts_buffer *message);

/* After HALT: waits for the jobs, and frees all but the first's pool. */
void ts_job_threads_end(ts_job_threads *threads);

#endif
