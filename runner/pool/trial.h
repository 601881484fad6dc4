/* A trial is one instance on its way through a kernel set: its reference, what each kernel
 * returned, and what that comes to. All of it lives in the arena that it was run with. */
#ifndef TS_RUNNER_POOL_TRIAL_H
#define TS_RUNNER_POOL_TRIAL_H

#include "cases/case.h"
#include "cases/config/kernel_set.h"

/* What one kernel did on one instance. */
typedef struct ts_outcome {
    /* From the call. */
    ts_verdict status;   /* TS_OK when it returned outputs; or else why there are none */
    const char *message; /* about that or about `faults`, or NULL */
    double seconds;
    ts_precision precision; /* the instance's, with what the kernel declares */
    ts_observed outputs[TS_MAX_OUTPUTS];
    ts_reason faults[TS_MAX_OUTPUTS]; /* found in memory: each makes that output a `bug` */
    /* In a sampled case, `outputs` holds only the sample, and these cover the whole. See poison.h.
     */
    const uint64_t *poisoned[TS_MAX_OUTPUTS];

    /* From ts_assess. */
    ts_verdict verdict; /* the worst of the results' */
    bool has_nan;
    ts_judgement judgements[TS_MAX_OUTPUTS]; /* of the values alone */
    int result_count;
    ts_result *results; /* one for each output that it gave or, with no outputs, that it owed */
} ts_outcome;

typedef struct ts_trial {
    /* From the caller. */
    ts_instance instance;
    bool twice;   /* call each kernel again, to see whether it repeats itself */
    bool screens; /* an estimate will do for the score of an `ok` output */

    /* From the runner. */
    ts_reference reference;
    ts_outcome *outcomes;       /* one for each of the kernel set's kernels */
    const ts_outcome *baseline; /* of the `against` kernel, or NULL */
} ts_trial;

#endif
