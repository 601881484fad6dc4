/* The full story of one kernel's outputs on one case: what `judge` and `replay` tell. A sweep keeps
 * only the results. This adds the worst element, where the wrong ones lie, whether each rule is
 * fair, and whether something that was not declared would account for a bug. */
#ifndef TS_RUNNER_DIAGNOSE_DIAGNOSIS_H
#define TS_RUNNER_DIAGNOSE_DIAGNOSIS_H

#include "runner/diagnose/error_pattern.h"
#include "runner/runner.h"

typedef struct ts_output_diagnosis {
    const ts_result *result;
    /* How the correctly rounded reference fares in the kernel's place. A rule that it fails asks
     * for more than any kernel owes. */
    ts_rule_outcome perfect[TS_MAX_RULES];
    /* For each rule, the elements that fail it for a NaN or an infinity, and not by any amount. */
    int64_t nonfinite[TS_MAX_RULES];
    int64_t perfect_nonfinite[TS_MAX_RULES];
    bool has_worst;           /* false for an empty output */
    ts_element_verdict worst; /* its index is in the whole output, even of a sampled case */
    int64_t counts[TS_CRASH]; /* of elements, by verdict */
    ts_error_pattern where;   /* of the elements that are `bug`, or else of those `suspect` */
    /* Whether an answer of zero would be inside the bound at the worst element, which is suspect.
     */
    bool bound_is_wide;
} ts_output_diagnosis;

/* Something that, had it been stated, would turn a `bug` into `ok`. */
typedef struct ts_undeclared_precision {
    const char *cause; /* "tf32 operands, which Triton's tl.dot uses by default" */
    const char
        *settings; /* KEY=VALUE as in the metadata, with spaces between: "precision.tf32=true" */
} ts_undeclared_precision;

enum {
    TS_MAX_UNDECLARED = 8
};

/* All that it points to is in the arena. */
typedef struct ts_diagnosis {
    ts_kernel_set kernel_set;
    ts_trial trial;
    const ts_outcome *outcome;
    ts_output_diagnosis outputs[TS_MAX_OUTPUTS]; /* one for each of the outcome's results */
    int gravest; /* the one to hear of first; -1 if there are none */
    int undeclared_count;
    ts_undeclared_precision undeclared_precisions[TS_MAX_UNDECLARED];
} ts_diagnosis;

/* Runs the kernel set's one kernel, twice. */
bool ts_diagnose_kernel(ts_pool *pool, const ts_kernel_set *kernel_set, const ts_instance *instance,
                        ts_arena *arena, ts_diagnosis *diagnosis, ts_error *error);

/* For outputs from elsewhere: dense, one for each of the op's, and not present where there is none.
 * The kernel set has no kernels, but its `against` may be one. */
bool ts_diagnose_outputs(ts_pool *pool, const ts_kernel_set *kernel_set,
                         const ts_instance *instance, const ts_tensor *outputs, ts_arena *arena,
                         ts_diagnosis *diagnosis, ts_error *error);

/* For an outcome of a trial that has already run. This calls no kernel. */
void ts_diagnose_outcome(const ts_kernel_set *kernel_set, const ts_trial *trial,
                         const ts_outcome *outcome, ts_arena *arena, ts_diagnosis *diagnosis);

/* Adds the rules that most tests use, and those that need a kernel in `against` if it has one. */
void ts_kernel_set_add_usual_rules(ts_kernel_set *kernel_set);

/* Whether some rule could be applied to some output, and failed. */
bool ts_diagnosis_breaks_a_rule(const ts_diagnosis *diagnosis);

/* The reference, rounded once to the tensor's dtype. */
ts_tensor ts_rounded_reference(const ts_tensor *like, const double *reference, ts_arena *arena);

/* undeclared_precision.c: fills a diagnosis's undeclared precisions. */
void ts_find_undeclared_precisions(ts_diagnosis *diagnosis, ts_arena *arena);

#endif
