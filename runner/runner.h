/* Runs trials through a kernel set: the reference once, then each kernel in its worker, measured
 * and judged. Many small trials share a round trip, yet each comes out as if it had run alone. */
#ifndef TS_RUNNER_RUNNER_H
#define TS_RUNNER_RUNNER_H

#include "runner/pool/pool.h"

enum {
    /* A good batch has this many trials, or fewer that hold this many bytes of tensors: enough to
     * hide a round trip, and few enough to stay in the second-level cache. */
    TS_BATCH_TRIALS = 64,
    TS_BATCH_BYTES = 768 << 10
};

/* Opens every kernel of the kernel set, so that a wrong name fails before any work. */
bool ts_run_prepare(ts_pool *pool, const ts_kernel_set *kernel_set, ts_error *error);

/* Fills each trial's reference and outcomes, in the arena. A
 * kernel's failure is an outcome; failing here means that the work cannot go on. */
bool ts_run_trials(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trials, int count,
                   ts_arena *arena, ts_error *error);

/* These two are for a trial that has its reference and room for its outcomes, and no baseline. The
 * first fills one outcome. The second takes one that is assessed, and calls its kernel again if
 * ts_run_trials would. */
bool ts_run_one_kernel(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial, int row,
                       ts_arena *arena, ts_error *error);
bool ts_run_look_again(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial, int row,
                       ts_arena *arena, ts_error *error);

/* Of two assessed calls that differ, leaves the worse in `first`, and marks it. */
void ts_keep_worse_call(ts_outcome *first, const ts_outcome *second);

#endif
