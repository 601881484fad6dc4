/* Lays calls out in a worker's region (stage.c), and afterwards checks the memory and takes the
 * outputs (collect.c). Every byte around and between the elements is a NaN in every float format,
 * so a kernel that reads one shows it, and one that writes one is seen. */
#ifndef TS_RUNNER_POOL_STAGE_H
#define TS_RUNNER_POOL_STAGE_H

#include "runner/pool/trial.h"
#include "runner/pool/worker_process.h"

/* How the calls of a batch are kept from each other's stray writes. */
typedef enum ts_separation {
    TS_BATCH_MARGINS, /* by their guards, with a margin around them all: the built-in kernels */
    TS_CALL_MARGINS,  /* by a margin around each: an outside kernel on a card */
    TS_ISOLATED       /* by the worker: an outside kernel on the CPU. See worker/isolated.h */
} ts_separation;

typedef struct ts_tensor_extent ts_tensor_extent;

typedef struct ts_stage {
    /* From the caller. */
    const ts_trial *trials;
    int count;
    int output_poison;
    ts_separation separation;
    bool is_resident; /* the tensors are only planned, since they lie on a card */

    /* From ts_stage_calls. */
    int inputs, outputs;
    ts_tensor_extent *extents; /* where each tensor lies: the judge's own copy */
    ts_request request;
} ts_stage;

bool ts_stage_calls(ts_worker_process *worker, ts_stage *stage, ts_arena *arena, ts_error *error);

/* Fills the outcome's fields "from the call", but for its precision, for a call that finished. */
void ts_stage_collect(const ts_stage *stage, const char *region, int call, ts_outcome *outcome,
                      ts_arena *arena);

/* The same for the one call of a resident stage, from its reply alone. Returns whether the worker
 * saw a stray write, or an output has a dtype that is not its due. */
bool ts_stage_collect_reply(const ts_stage *stage, const char *region, ts_outcome *outcome,
                            ts_arena *arena);

/* Where an operand of the first call lies, in bytes from the start of the tensors. */
size_t ts_stage_offset(const ts_stage *stage, int operand);

/* A bit for each option that a kernel is told is at its default. */
uint32_t ts_default_options(const ts_problem *problem);

#endif
