/* Rank 0's decisions: which task comes next, and what each report changes. Private to fuzz.c, which
 * moves the tasks. */
#ifndef TS_FUZZ_SCHEDULER_H
#define TS_FUZZ_SCHEDULER_H

#include "fuzz/fuzz.h"

/* A task's item starts with this, and the target's buckets follow. */
typedef struct ts_task {
    _Alignas(16) int suite, kernel;
    int target;
    int finding; /* the number of the finding to triage, or 0 for a round of search */
    int bucket_count;
    union {
        ts_round_task round;
        ts_triage_task triage;
    };
} ts_task;

typedef struct ts_fuzz_scheduler {
    const ts_fuzz_settings *settings;
    ts_fuzz_state *state;
    bool is_repeatable; /* no decision may depend on a clock */
    int64_t *promised;  /* for each target: the cases in its unfinished rounds */
    int next_target;
    ts_buffer dropped; /* of ts_finding_name: the files to delete after the next save */
    bool must_save;
} ts_fuzz_scheduler;

/* Appends the next task's item, or returns false if there is none now. */
bool ts_fuzz_scheduler_next(ts_fuzz_scheduler *scheduler, ts_buffer *item);

bool ts_fuzz_scheduler_handle_report(ts_fuzz_scheduler *scheduler, const ts_task *task,
                                     ts_buffer *report, ts_error *error);

/* Whether a task could be handed out now, or once one that is out comes back. */
bool ts_fuzz_scheduler_has_work(ts_fuzz_scheduler *scheduler);

bool ts_fuzz_scheduler_save(ts_fuzz_scheduler *scheduler, ts_error *error);

#endif
