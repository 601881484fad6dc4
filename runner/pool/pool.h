/* One job's workers, and the kernels that are open in them. The built-in kernels share a worker,
 * and each outside kernel has its own. A worker that dies is replaced when it is next needed. */
#ifndef TS_RUNNER_POOL_POOL_H
#define TS_RUNNER_POOL_POOL_H

#include "kernels/provider.h"
#include "runner/device/device.h"
#include "runner/pool/stage.h"

typedef struct ts_pool_settings {
    ts_device device;
    int local_rank;            /* among the ranks of this node */
    const char *folder;        /* where relative paths in kernels' names start, or NULL */
    const atomic_bool *cancel; /* set by another thread to make any call fail soon, or NULL */
    int code_log;              /* the descriptor of a ts_code_log, or 0 */
} ts_pool_settings;

/* Set `settings` and zero the rest. One thread uses it at a time, and its workers die with the
 * thread that first needed them. */
typedef struct ts_pool {
    ts_pool_settings settings;
    ts_arena arena;
    ts_worker_process *built_in;
    ts_buffer kernels;          /* of pointers to ts_open_kernel */
    struct ts_pool *references; /* the workers of custom ops' references, or NULL */

    /* For runner/card/. The workers hold the device's memory open, so the pool closes it. */
    ts_judge_device judge;
    ts_buffer checked_on_card;
} ts_pool;

typedef struct ts_open_kernel {
    const char *name;
    const ts_op *op;
    ts_kernel_facts facts;
    ts_worker_process *worker;
    int generation; /* of the worker in which `slot` is valid */
    int slot;
} ts_open_kernel;

/* Fails, with the fix, for a kernel that does not exist, cannot be loaded or lacks the op. */
bool ts_pool_open(ts_pool *pool, const char *name, const ts_op *op, ts_open_kernel **kernel,
                  ts_error *error);

/* The pool of custom ops' references, whose operands are always in the host's memory. */
ts_pool *ts_pool_references(ts_pool *pool, const char *folder);

/* The built-in kernels of an op: its ts_kernel_entry rows, in the arena. */
bool ts_pool_list(ts_pool *pool, const ts_op *op, ts_arena *arena, const ts_kernel_entry **entries,
                  int *count, ts_error *error);

/* For one call whose tensors the judge keeps on the card. The outcome then has only its status and
 * its outputs' dtypes, and its memory has not been checked. */
typedef struct ts_resident {
    /* Writes the tensors, and sets the request's handle. Returning false withdraws the call. */
    bool (*lay_out)(void *context, ts_stage *stage);
    void *context;

    /* From the pool. */
    ts_stage stage;
    bool is_withdrawn;   /* so the outcome means nothing */
    const char *refusal; /* or NULL: it was withdrawn since the worker could not open the memory */
    bool has_returned;   /* in any way that leaves the tensors worth checking */
    bool is_odd;         /* as ts_stage_collect_reply says */
} ts_resident;

/* A batch of calls to one kernel. */
typedef struct ts_calls {
    const ts_trial *trials;
    int count;
    double timeout;
    int output_poison;
    /* If not NULL, called once, while a GPU works or else before a CPU kernel does. */
    void (*meanwhile)(void *context);
    void *context;
    ts_resident *resident; /* or NULL */
} ts_calls;

/* Fills each outcome's fields "from the call". A crash or a hang costs only the call that made it.
 * Failing means that the work cannot go on at all. */
bool ts_pool_call(ts_pool *pool, ts_open_kernel *kernel, const ts_calls *calls,
                  ts_outcome *const *outcomes, ts_arena *arena, ts_error *error);

/* Lets the workers exit. The pool can be used again, and then starts fresh ones. */
void ts_pool_close(ts_pool *pool);

#endif
