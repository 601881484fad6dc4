/* Rank 0's part in any run of numbered cases, whether of a config or of pytest: its output, its
 * schedule and its progress. */
#ifndef TS_SWEEP_COORDINATOR_H
#define TS_SWEEP_COORDINATOR_H

#include "runner/phase_timer.h"
#include "sweep/mpi/dispatch.h"
#include "sweep/run_writer.h"
#include "sweep/schedule.h"
#include "sweep/startup.h"

typedef struct ts_sweep_state {
    int ranks, jobs;  /* in all */
    int64_t wanted;   /* cases */
    int64_t resumed;  /* those that were there at the start */
    int64_t done;     /* those too */
    int64_t findings; /* cases with a bug, a crash, a timeout or an error, since the start */
    double seconds;
    double phases[TS_PHASE_COUNT]; /* seconds, summed over the jobs */
    int64_t damaged_bytes;         /* of the journal, whose cases are computed again */
    bool replaced;                 /* stale results were discarded */
    bool unlocked;                 /* the file system has no locks */

    /* At the end. */
    ts_stop stop;
    double export_seconds;
    ts_totals totals;
} ts_sweep_state;

typedef struct ts_sweep_settings {
    const char *output;
    double seconds;             /* 0 for no limit */
    int64_t shard, shard_count; /* this part, from 0, of each suite's indices */
    double repeat;              /* the share of cases to run again on a second rank */
    ts_stale_policy stale;
    /* Called on rank 0: at the start, often while the cases come in, and before the export. */
    void (*watch)(void *context, const ts_sweep_state *state);
    void *context;
} ts_sweep_settings;

/* Set the first three fields, and zero the rest. */
typedef struct ts_coordinator {
    ts_startup *startup;
    const ts_sweep_settings *settings;
    ts_sweep_state *state;

    ts_output output;
    ts_schedule schedule;
    int *origins; /* of each rank */
    double started, synced;
} ts_coordinator;

/* The part of these cases that --shard selects. */
ts_span ts_shard_of(ts_span all, const ts_sweep_settings *settings);

/* As ts_output_open. It also settles whether the earlier results are stale. */
bool ts_coordinator_open(ts_coordinator *c, const ts_config *config, ts_manifest fresh,
                         ts_arena *arena, ts_error *error);

/* `wanted` has a span for each suite of the output, and `timeout` is that of the longest call. */
bool ts_coordinator_begin(ts_coordinator *c, const ts_span *wanted, double timeout,
                          ts_error *error);

/* Every rank calls it, and it frees the coordinator. `has_begun` is how rank 0 has fared so far. */
bool ts_coordinator_drive(ts_coordinator *c, bool has_begun, const ts_dispatch_work *work,
                          ts_error *error);

/* Among the jobs of all ranks. */
static inline int ts_job_number(const ts_coordinator *c, ts_job_id job) {
    return c->startup->first_job[job.rank] + job.number;
}

/* For a ts_dispatch_work whose context begins with a coordinator. */
bool ts_coordinator_receive_code(void *context, const ts_code_list *code, ts_error *error);
bool ts_coordinator_tick(void *context, bool *complete, ts_error *error);
void ts_coordinator_pulse(void *context, int rank);
bool ts_coordinator_finish(void *context, ts_stop why, ts_error *error);

#endif
