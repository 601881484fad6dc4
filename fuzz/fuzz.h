/* A search over all ranks: rank 0 hands out rounds of search and failures to triage, and keeps the
 * search state and the output folder. docs/fuzzing.md explains the whole. */
#ifndef TS_FUZZ_FUZZ_H
#define TS_FUZZ_FUZZ_H

#include "fuzz/output_dir.h"
#include "sweep/startup.h"

/* Pending shrinks get this long after the search's time is up. */
#define TS_SHRINKING_GRACE 10.0

typedef struct ts_fuzz_state {
    ts_search_state search_state;
    ts_output_dir folder;
    int ranks, jobs;
    int64_t resumed; /* cases that earlier runs of this search tried */
    int64_t cases;   /* cases tried so far, including the resumed ones */
    double seconds;
    bool is_searching; /* false once only triages are left */

    /* At the end. */
    ts_stop stop;
    int stuck_target;     /* a target whose round had not come back, or -1 */
    double stuck_seconds; /* since that round was handed out */
} ts_fuzz_state;

typedef struct ts_fuzz_settings {
    const char *output;
    const char *config_path;
    double seconds; /* of search; 0 for no limit */
    int64_t cases;  /* for each target; 0 for no limit */
    bool climbs;
    bool stops_at_first; /* leave each target at its first finding */
    ts_stale_policy stale;
    /* Called on rank 0: at the start, and often afterwards. */
    void (*watch)(void *context, const ts_fuzz_state *state);
    void *context;
} ts_fuzz_settings;

/* Every rank calls it. The state, and a failure after the start, reach rank 0 alone. Free the state
 * in either case. */
bool ts_fuzz(ts_startup *startup, const ts_fuzz_settings *settings, ts_arena *arena,
             ts_fuzz_state *state, ts_error *error);

void ts_fuzz_free(ts_fuzz_state *state);

#endif
