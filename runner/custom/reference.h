/* A custom op's reference, which is the user's code and so runs in a worker of its own, always on
 * the CPU. The error bound calls it again whenever a verdict needs one, so the pool must stay open
 * for as long as the trial is judged. */
#ifndef TS_RUNNER_CUSTOM_REFERENCE_H
#define TS_RUNNER_CUSTOM_REFERENCE_H

#include "kernels/ops/error_bound.h"
#include "runner/pool/pool.h"

/* What has been estimated so far: see estimated_bound.c. */
typedef struct ts_estimates {
    ts_rounding rounding; /* that they are for */
    bool has_rough, has_fine;
    unsigned separable;            /* dims */
    double *rough[TS_MAX_OUTPUTS]; /* variances */
    ts_error_bound *fine[TS_MAX_OUTPUTS];
} ts_estimates;

/* What the ts_reference of a custom op keeps. */
typedef struct ts_user_reference {
    ts_pool *pool;
    ts_open_kernel *kernel;
    double timeout;
    const char *declined; /* why there is no reference, or NULL */
    ts_error *breakdown;  /* has a fault once a later call could not be made at all */
    ts_estimates *estimates;
} ts_user_reference;

/* Loads the reference of the kernel set's op, if that is a custom one. */
bool ts_user_reference_prepare(ts_pool *pool, const ts_kernel_set *kernel_set, ts_error *error);

/* Fills each trial's reference. A reference that crashes, hangs or fails is a failure of the work,
 * since no kernel can be judged without it. */
bool ts_user_reference_solve(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trials,
                             int count, ts_arena *arena, ts_error *error);

/* NULL unless the trial's bound is an estimate. */
const ts_user_reference *ts_user_reference_of(const ts_trial *trial);

/* A copy of the problem with every operand in one dtype, and its inputs in the arena. Integer
 * outputs stay as they are, and codes are held in f64 until the reference is called. */
ts_problem ts_problem_in(const ts_problem *problem, ts_dtype dtype, ts_arena *arena);

/* The reference's outputs for other inputs, in f32 or f64, widened into the arena. False if it
 * gives none. */
bool ts_user_reference_ask(const ts_user_reference *user, const ts_problem *problem,
                           ts_reference *answer, ts_arena *arena);

#endif
