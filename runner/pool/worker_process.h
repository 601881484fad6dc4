/* The judge's side of one worker process: starting it, the shared region, and waiting for it. */
#ifndef TS_RUNNER_POOL_WORKER_PROCESS_H
#define TS_RUNNER_POOL_WORKER_PROCESS_H

#include "core/child.h"
#include "kernels/worker/protocol.h"

#include <sys/types.h>

/* Set `command` and the optional fields after it, and zero the rest. A worker dies with the thread
 * that started it. */
typedef struct ts_worker_process {
    const char *const *command; /* the program and its arguments, ending in NULL */
    const char *folder;         /* its working folder */
    const atomic_bool *cancel;  /* ends any wait, from another thread */
    int code_log;               /* a descriptor for the worker to have */

    pid_t pid;      /* 0 when no worker is running */
    int generation; /* how many have been started */
    int core;       /* that it is held to, or -1 */
    int socket;
    int region_fd;
    char *region;
    size_t region_size;
    int64_t memory_limit; /* bytes of its own that a worker may hold */
    double weighed_at;    /* when that was last checked */
    double exit_due;      /* when a dismissed worker is killed, or 0 */
} ts_worker_process;

typedef enum ts_ending {
    TS_ANSWERED,
    TS_DIED,
    TS_KILLED, /* by a signal that usually comes from outside: KILL, TERM, INT or HUP */
    TS_HUNG,
    TS_OVERGROWN, /* it passed its memory limit */
    TS_CANCELLED
} ts_ending;

/* Starts a worker, unless one is running. A command that is not there is TS_BAD_INPUT. */
bool ts_worker_process_start(ts_worker_process *s, ts_error *error);

/* Makes the region at least this large, which may move it. The worker must have been started. */
bool ts_worker_process_reserve(ts_worker_process *s, size_t size, ts_error *error);

/* A worker that has gone shows in the wait that follows. */
void ts_worker_process_send(const ts_worker_process *s, const void *data, size_t size);

/* Waits for `size` bytes. It gives up when the region's progress stands still for `timeout`
 * seconds, if that is not 0. Unless the worker answered, it is gone afterwards, and `how` says how.
 */
ts_ending ts_worker_process_wait(ts_worker_process *s, void *data, size_t size, double timeout,
                                 ts_error *how);

/* Holds the worker to the calling thread's core. The two take turns, so they then share its caches,
 * and neither has to wake an idle core. Not for a worker that may start threads. */
void ts_worker_process_pin_to_core(ts_worker_process *s);

/* Asks the worker to exit, and does not wait. Workers that are all asked first exit together. */
void ts_worker_process_dismiss(ts_worker_process *s);

/* Lets the worker exit, so that a kernel's exit handlers run and its files are flushed. One that
 * takes over five seconds is killed, as is whatever it started. The region is kept. */
void ts_worker_process_stop(ts_worker_process *s);

/* The same, and frees the region. */
void ts_worker_process_close(ts_worker_process *s);

#endif
