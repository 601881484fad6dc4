/* Which arithmetic made an output? This runs the built-in kernels (rounding choices, GPU
 * arithmetics and planted defects) on the same inputs, and ranks them by how well they reproduce
 * it. It sees only the inputs and the outputs, and never the name of what made them. */
#ifndef TS_RUNNER_DIAGNOSE_MATCH_KERNEL_H
#define TS_RUNNER_DIAGNOSE_MATCH_KERNEL_H

#include "runner/diagnose/similarity.h"

typedef enum ts_fit {
    TS_FITS_NOT,
    TS_FITS_CLOSELY, /* it accounts for most of the error, about as well as any other does */
    TS_FITS_EXACTLY,
    TS_FIT_COUNT
} ts_fit;

extern const char *const ts_fit_names[TS_FIT_COUNT];

typedef struct ts_candidate {
    const char *kernel;
    const char *description;
    bool is_defect;
    ts_similarity similarity;
    /* Its distance from the output, over that of the correctly rounded answer. */
    double unexplained;
    ts_fit fit;

    int changes;   /* from the plain decomposition: the measure of "simplest" */
    int turn;      /* in which it was tried */
    uint64_t hash; /* of its outputs */
} ts_candidate;

typedef struct ts_explanation {
    int tried;
    /* Those that fit, simplest first, and then the rest, nearest first. A variant or a defect that
     * changes nothing on these inputs is left out. Where any fits exactly, only those fit. */
    int count;
    const ts_candidate *candidates;
    int fit_count;
    ts_similarity of_rounded; /* the correctly rounded answer's, for scale */
    /* So few elements are not correctly rounded that a wrong candidate could fit by chance. */
    bool is_weak;
} ts_explanation;

typedef enum ts_effort {
    TS_ROUNDINGS_ONLY, /* the decomposition, with one change at a time */
    TS_EVERYTHING
} ts_effort;

/* For an outcome that has outputs. It uses a CPU worker of its own. The result is in the arena. */
bool ts_explain(const ts_trial *trial, const ts_outcome *outcome, ts_effort effort, ts_arena *arena,
                ts_explanation *explanation, ts_error *error);

#endif
