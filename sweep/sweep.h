/* A sweep: every case of a config, over all ranks, into the journal and then run.h5. */
#ifndef TS_SWEEP_SWEEP_H
#define TS_SWEEP_SWEEP_H

#include "runner/phase_timer.h"
#include "sweep/mpi/dispatch.h"
#include "sweep/run_writer.h"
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

/* Every rank calls it. The state, and a failure after the start, reach rank 0 alone. */
bool ts_sweep(ts_startup *startup, const ts_sweep_settings *settings, ts_arena *arena,
              ts_sweep_state *state, ts_error *error);

#endif
