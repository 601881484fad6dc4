/* Which cases of a sweep are still owed, and which to hand out next. It knows nothing of MPI or
 * files, and is told the time. */
#ifndef TS_SWEEP_SCHEDULE_H
#define TS_SWEEP_SCHEDULE_H

#include "analysis/store/journal.h"

typedef struct ts_queue ts_queue;

typedef struct ts_schedule {
    int suite_count;
    ts_queue *queues;
    ts_buffer leases;   /* the items that jobs hold */
    int jobs;           /* in all ranks */
    double timeout;     /* the longest that a kernel call may take; set by the caller */
    double next_search; /* for stalled jobs */
    int64_t wanted;     /* cases in all */
    int64_t owed;       /* those of them that have not come back */
} ts_schedule;

/* `wanted` has a span for each suite, in order, and `held` lists those already done. */
ts_schedule ts_schedule_start(const ts_span *wanted, int suite_count, const ts_buffer *held,
                              int jobs, ts_arena *arena);
void ts_schedule_free(ts_schedule *schedule);

/* Gives the job its next cases, if there are any for now: those of a job that has long been
 * silent, or else fresh ones, so that all suites advance together. */
bool ts_schedule_next(ts_schedule *schedule, int job, double now, ts_span *item);

/* Notes that the job's rank is alive. Its silence may then be a kernel that hangs, which another
 * job might not see, so it keeps its cases for long enough to report the timeout. */
void ts_schedule_heartbeat(ts_schedule *schedule, int job, double now);

/* Notes cases that a job computed in `seconds`. Returns how many of them were still owed. */
int64_t ts_schedule_credit(ts_schedule *schedule, int job, const ts_span *span, double seconds,
                           double now);

#endif
