/* The full story of one kernel's outputs on one case: what `judge` and `replay` tell. A sweep keeps
 * only the results. This adds the worst element, where the wrong ones lie, whether each rule is
 * fair, and whether something that was not declared would account for a bug. */
#ifndef TS_SWEEP_REVIEW_REVIEW_H
#define TS_SWEEP_REVIEW_REVIEW_H

#include "sweep/review/where.h"
#include "sweep/runner.h"

typedef struct ts_output_review {
    const ts_result *result;
    /* How the correctly rounded reference fares in the kernel's place. A rule that it fails asks
     * for more than any kernel owes. */
    ts_rule_outcome perfect[TS_MAX_RULES];
    /* For each rule, the elements that fail it for a NaN or an infinity, and not by any amount. */
    int64_t nonfinite[TS_MAX_RULES];
    int64_t perfect_nonfinite[TS_MAX_RULES];
    bool has_worst;           /* false for an empty output */
    ts_account worst;         /* its index is in the whole output, even of a sampled case */
    int64_t counts[TS_CRASH]; /* of elements, by verdict */
    ts_whereabouts where;     /* of the elements that are `bug`, or else of those `suspect` */
    /* Whether an answer of zero would be inside the bound at the worst element, which is suspect.
     */
    bool bound_is_wide;
} ts_output_review;

/* Something that, had it been stated, would turn a `bug` into `ok`. */
typedef struct ts_excuse {
    const char *cause; /* "tf32 operands, which Triton's tl.dot uses by default" */
    const char
        *settings; /* KEY=VALUE as in the metadata, with spaces between: "precision.tf32=true" */
} ts_excuse;

enum {
    TS_MAX_EXCUSES = 8
};

/* All that it points to is in the arena. */
typedef struct ts_review {
    ts_lineup lineup;
    ts_trial trial;
    const ts_outcome *outcome;
    ts_output_review outputs[TS_MAX_OUTPUTS]; /* one for each of the outcome's results */
    int gravest;                              /* the one to hear of first; -1 if there are none */
    int excuse_count;
    ts_excuse excuses[TS_MAX_EXCUSES];
} ts_review;

/* Runs the lineup's one kernel, twice. */
bool ts_review_kernel(ts_pool *pool, const ts_lineup *lineup, const ts_instance *instance,
                      ts_arena *arena, ts_review *review, ts_error *error);

/* For outputs from elsewhere: dense, one for each of the op's, and not present where there is none.
 * The lineup has no kernels, but its `against` may be one. */
bool ts_review_outputs(ts_pool *pool, const ts_lineup *lineup, const ts_instance *instance,
                       const ts_tensor *outputs, ts_arena *arena, ts_review *review,
                       ts_error *error);

/* For an outcome of a trial that has already run. This calls no kernel. */
void ts_review_outcome(const ts_lineup *lineup, const ts_trial *trial, const ts_outcome *outcome,
                       ts_arena *arena, ts_review *review);

/* Adds the rules that most tests use, and those that need a kernel in `against` if it has one. */
void ts_lineup_add_usual_rules(ts_lineup *lineup);

/* Whether some rule could be applied to some output, and failed. */
bool ts_review_breaks_a_rule(const ts_review *review);

/* The reference, rounded once to the tensor's dtype. */
ts_tensor ts_rounded_reference(const ts_tensor *like, const double *reference, ts_arena *arena);

/* excuse.c: fills a review's excuses. */
void ts_find_excuses(ts_review *review, ts_arena *arena);

#endif
