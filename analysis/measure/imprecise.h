/* Whether errors that a good fused kernel would not make come from rounding to the storage dtype
 * more often. docs/verdict.md has the rules. Private to this folder. */
#ifndef TS_ANALYSIS_MEASURE_IMPRECISE_H
#define TS_ANALYSIS_MEASURE_IMPRECISE_H

#include "analysis/measure/verdict.h"

typedef struct ts_wider_tiers ts_wider_tiers;

/* One output of one call. */
typedef struct ts_judged_output {
    const ts_problem *problem;
    const ts_reference *reference;
    const ts_precision *precision;
    int output;
    const ts_observed *observed;
    ts_arena *arena;
    ts_wider_tiers *tiers;
} ts_judged_output;

/* Its verdict by the bounds of another precision. */
ts_verdict ts_verdict_under(const ts_judged_output *it, const ts_precision *precision);

/* Over the elements whose reference is finite. A lone NaN or infinity makes the error infinite. */
typedef struct ts_distance {
    double error, size; /* root mean squares: of the errors past the output's own rounding, and of
                           the reference */
    double largest_error, largest;
    bool is_all_zeros;
} ts_distance;

/* Keeps what is learnt of a call's outputs under more roundings. It is worked out for all that may
 * be imprecise at once, since their bounds share most of their work. */
ts_wider_tiers *ts_wider_tiers_start(const ts_observed *observed, const ts_judgement *judgements,
                                     int count, ts_arena *arena);

/* Changes a `bug` or a `suspect` into `imprecise`, with its reason, if that is what it is. */
void ts_reconsider_as_imprecise(const ts_judged_output *it, ts_distance distance,
                                ts_judgement *judgement);

#endif
