/* Lays calls out in a worker's region, and afterwards checks the memory and takes the outputs.
 * Every byte around and between the elements is a NaN in every float format, so a kernel that reads
 * one shows it, and one that writes one is seen. */
#ifndef TS_SWEEP_POOL_STAGE_H
#define TS_SWEEP_POOL_STAGE_H

#include "sweep/pool/supervisor.h"
#include "sweep/trial.h"

/* What outputs hold before a call. The first is a NaN, but one that a kernel may also compute. So
 * an element counts as unwritten only if a second call leaves the other one there. */
enum {
    TS_POISON = 0xff,
    TS_OTHER_POISON = 0xa5
};

typedef struct ts_plot ts_plot;

typedef struct ts_stage {
    const ts_trial *trials;
    int count;
    int inputs, outputs;
    ts_plot *plots; /* where each tensor lies: the judge's own copy */
    ts_request request;
    int output_poison;
} ts_stage;

bool ts_stage_calls(ts_supervisor *worker, const ts_trial *trials, int count, int output_poison,
                    ts_arena *arena, ts_stage *stage, ts_error *error);

/* Fills the outcome's fields "from the call", but for its precision, for a call that finished. */
void ts_stage_collect(const ts_stage *stage, const char *region, int call, ts_outcome *outcome,
                      ts_arena *arena);

/* Whether an element of a dense output is all TS_POISON. Given `second`, the same element of
 * that must also be all TS_OTHER_POISON. */
bool ts_holds_poison(const ts_tensor *output, const ts_tensor *second);

/* A bit for each option that a kernel is told is at its default. */
uint32_t ts_default_options(const ts_problem *problem);

#endif
