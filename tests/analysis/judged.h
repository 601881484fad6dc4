/* Judges outputs that a test has written itself. */
#ifndef TS_TESTS_ANALYSIS_JUDGED_H
#define TS_TESTS_ANALYSIS_JUDGED_H

#include "analysis/measure/verdict.h"

typedef struct judged {
    ts_problem problem;
    ts_precision precision;
    ts_reference reference;
    ts_observed observed[TS_MAX_OUTPUTS];
    ts_judgement judgements[TS_MAX_OUTPUTS];
} judged;

/* Solves the problem, and starts each output as the correctly rounded answer. */
judged judged_start(const ts_problem *problem, ts_arena *arena);

/* Returns the worst verdict. It also checks that the accounts of the elements, which always have
 * their bounds, come to the same verdicts, scores, shares and bias as ts_judge, which leaves some
 * out and weighs most as vectors. */
ts_verdict judged_verdict(judged *j, ts_arena *arena);

#endif
