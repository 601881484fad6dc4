/* Rounding or bug: weighs a kernel's errors against the op's error bound. */
#ifndef TS_ANALYSIS_MEASURE_VERDICT_H
#define TS_ANALYSIS_MEASURE_VERDICT_H

#include "analysis/measure/result.h"
#include "core/precision.h"
#include "kernels/ops/op.h"

/* One output as a kernel returned it. Only an element that is not the correctly rounded reference
 * can be wrong, so measuring lists those, and the verdict looks at no other. A NaN counts as equal
 * to a NaN, and a zero to a zero of either sign. */
typedef struct ts_observed {
    ts_tensor tensor; /* dense; not present when the kernel left it out */
    int64_t inexact_count;
    const int64_t *inexact; /* rising indices */
    bool is_near;           /* ts_result_is_near is known to hold */
} ts_observed;

typedef struct ts_judgement {
    ts_verdict verdict;
    ts_reason reason;
    double score; /* the largest excess over its sigma; infinite for a misplaced NaN */
    /* The largest excess over its W: above 1 exactly when the verdict is `bug`. Attention does not
     * work out W for an excess under 2 sigma, so there a search should climb on `score` first. */
    double bound_share;
    bool is_within_bounds; /* it is far off, though the declared precision would call it `ok` */
    unsigned also_rounded; /* the TS_ROUNDED_ bits under which an imprecise output has a bound */
} ts_judgement;

/* Judges all of a call's outputs together, since their bounds share work. It leaves nothing in
 * the arena. */
void ts_judge(const ts_problem *problem, const ts_reference *reference,
              const ts_precision *precision, const ts_observed *observed, ts_judgement *judgements,
              ts_arena *arena);

/* The same, by the declared precision's bounds alone: never `imprecise`, and never `far-off`. */
void ts_judge_by_bounds(const ts_problem *problem, const ts_reference *reference,
                        const ts_precision *precision, const ts_observed *observed,
                        ts_judgement *judgements, ts_arena *arena);

/* From the reference to the nearest real number that rounds to `actual`. */
double ts_excess_of(ts_dtype dtype, double actual, double reference);

/* How one element was judged. */
typedef struct ts_element_verdict {
    int64_t index;
    double actual;
    double reference;
    double excess; /* from the reference to the nearest real that rounds to `actual` */
    double sigma;  /* the usual size of a correct kernel's excess; NAN where there is none */
    double bound;  /* W, its worst case; infinite where an edge rule leaves none */
    double
        magnitude; /* the sum of the magnitudes of its terms: over |reference|, the cancellation */
    ts_verdict verdict;
    ts_reason reason;
} ts_element_verdict;

/* An account, in the arena, for each of one output's `observed->inexact`, in that order. The list
 * may name correctly rounded elements too, to learn their sigma and W. The worst of these verdicts
 * is ts_judge_by_bounds's, except that only a whole output can be biased. */
ts_element_verdict *ts_judge_elements(const ts_problem *problem, const ts_reference *reference,
                                      const ts_precision *precision, int output,
                                      const ts_observed *observed, ts_arena *arena);

/* The same verdicts and sigmas for each output that is present, in `accounts`. It spares the op its
 * W if no verdict needs that, and the accounts then lack their bounds and magnitudes. */
void ts_judge_elements_by_sigma(const ts_problem *problem, const ts_reference *reference,
                                const ts_precision *precision, const ts_observed *observed,
                                ts_element_verdict **accounts, ts_arena *arena);

#endif
