/* Measures one output: its errors against the fp64 reference, and its hull and rule outcomes
 * against whatever the user's test compares with. Every SIMD path gives the same bits. */
#ifndef TS_ANALYSIS_MEASURE_MEASURE_H
#define TS_ANALYSIS_MEASURE_MEASURE_H

#include "analysis/measure/verdict.h"

typedef enum ts_against {
    TS_AGAINST_REFERENCE,
    TS_AGAINST_ROUNDED, /* the reference, rounded to the output's dtype */
    TS_AGAINST_KERNEL
} ts_against;

typedef struct ts_comparison {
    const double *reference;
    ts_against against;
    /* For TS_AGAINST_KERNEL: that kernel's dense output, or NULL if it gave none; and its metrics,
     * or NULL when it is the very output being measured. */
    const ts_tensor *baseline;
    const ts_metrics *baseline_metrics;
    int rule_count;
    const ts_rule *rules;
} ts_comparison;

/* Reads observed->tensor. Fills the result's dtype, hash, flags, metrics, hull and rules, and lists
 * the inexact elements in the arena. Returns whether the output holds a NaN. */
bool ts_measure(const ts_comparison *comparison, ts_observed *observed, ts_result *result,
                ts_arena *arena);

/* Fills the same fields, but for the hash, from a card's totals with nothing irregular. `truth` is
 * against the reference, and `compared` against what the comparison names. */
void ts_measure_from_totals(const ts_comparison *comparison, const ts_tensor *output,
                            const ts_tile_totals *truth, const ts_tile_totals *compared,
                            ts_result *result);

/* Fills the same fields for an output that a kernel never gave. It fails every rule. */
void ts_measure_nothing(const ts_tensor *output, int rule_count, ts_result *result);

#endif
