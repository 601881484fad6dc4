/* Rounding or bug: weighs a kernel's errors against the op's error scale. */
#ifndef TS_ANALYSIS_VERDICT_H
#define TS_ANALYSIS_VERDICT_H

#include "analysis/result.h"
#include "core/precision.h"
#include "kernels/ops/op.h"

/* One output as a kernel returned it. Only an element that is not the correctly rounded reference
 * can be wrong, so measuring lists those, and the verdict looks at no other. A NaN counts as equal
 * to a NaN, and a zero to a zero of either sign. */
typedef struct ts_observed {
    ts_tensor tensor; /* dense; not present when the kernel left it out */
    int64_t inexact_count;
    const int64_t *inexact; /* rising indices */
} ts_observed;

typedef struct ts_judgement {
    ts_verdict verdict;
    ts_reason reason;
    double score; /* the largest excess over its sigma; infinite for a misplaced NaN */
} ts_judgement;

/* Judges all of a call's outputs together, since their scales share work. It leaves nothing in
 * the arena. */
void ts_judge(const ts_problem *problem, const ts_reference *reference,
              const ts_precision *precision, const ts_observed *observed, ts_judgement *judgements,
              ts_arena *arena);

#endif
