/* The numbers in the source that a patch may change. One number may serve many assertions, and an
 * assertion has up to two, so numbers and assertions fall into sets that must change together. */
#ifndef TS_ANALYSIS_ASSERTIONS_NUMBERS_H
#define TS_ANALYSIS_ASSERTIONS_NUMBERS_H

#include "analysis/assertions/study.h"

typedef struct ts_numbers {
    int count;
    const ts_number_place **places; /* of each number */
    int (*of_assertion)[2];         /* its atol's and its rtol's, or -1 */
    int *set_of_assertion;          /* the row of the set's first assertion */
    int (*left_sets)[2];            /* those of the numbers that it leaves for its call's, or -1 */
    const char **why_not_lowered;   /* by that row: why the set's numbers may only grow, or NULL */
    const char **why_not;           /* likewise, why the set may not change at all, or NULL */
} ts_numbers;

/* A set may not change if one of its numbers cannot be edited, or serves something that did not
 * run. */
ts_numbers ts_numbers_find(const ts_study *study);

/* Keeps the first reason. */
void ts_numbers_forbid(ts_numbers *numbers, int assertion, const char *why_not);

static inline const char *ts_why_not_edited(const ts_numbers *numbers, int assertion) {
    int set = numbers->set_of_assertion[assertion];
    return numbers->why_not[set] ? numbers->why_not[set] : numbers->why_not_lowered[set];
}

#endif
