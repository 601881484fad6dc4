/* Rank 0's decisions: which task comes next, and what each report changes. Private to fuzz.c, which
 * moves the tasks. */
#ifndef TS_FUZZ_FOREMAN_H
#define TS_FUZZ_FOREMAN_H

#include "fuzz/fuzz.h"

/* A task's item starts with this, and the lane's causes follow. */
typedef struct ts_task_order {
    _Alignas(16) int suite, kernel;
    int lane;
    int finding; /* to study, or 0 for a round */
    int cause_count;
    union {
        ts_round_order round;
        ts_study_order study;
    };
} ts_task_order;

typedef struct ts_foreman {
    const ts_fuzz_settings *settings;
    ts_fuzz_state *state;
    bool is_repeatable; /* no decision may depend on a clock */
    int64_t *promised;  /* for each lane: the cases of its rounds that are out */
    int next_lane;
    ts_buffer dropped; /* of ts_finding_name: the files that go after the next save */
    bool must_save;
} ts_foreman;

/* Appends the next task's item, or returns false if there is none now. */
bool ts_foreman_next(ts_foreman *foreman, ts_buffer *item);

bool ts_foreman_hear(ts_foreman *foreman, const ts_task_order *order, ts_buffer *report,
                     ts_error *error);

/* Whether a task could be handed out now, or once one that is out comes back. */
bool ts_foreman_has_work(ts_foreman *foreman);

bool ts_foreman_save(ts_foreman *foreman, ts_error *error);

#endif
