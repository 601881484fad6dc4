/* What a tolerance holds for, in words: which expected value, which outputs, and which cases. */
#ifndef TS_ANALYSIS_TOLERANCE_SCOPE_H
#define TS_ANALYSIS_TOLERANCE_SCOPE_H

#include "analysis/tolerance/calibrate.h"

/* What the advice's code assumes of the test's expected value, and what to do otherwise. NULL when
 * the scope says it all. */
const char *ts_assumption_sentence(const ts_advice *advice, ts_arena *arena);

/* The same in one short sentence, for advice whose expected value is a cast reference. */
const char *ts_brief_assumption(const ts_advice *advice, ts_arena *arena);

/* What the test must compare with: "the kernel torch". */
const char *ts_expected_phrase(const ts_groups *groups, const ts_advice *advice, ts_arena *arena);

/* The share of a group's cases that gave nothing to compare, or NULL if there are none. */
const char *ts_declined_sentence(const ts_groups *groups, const ts_group *group, ts_arena *arena);

/* The suite's shapes; or, if some cases were declined, the ranges of those that were not. */
const char *ts_promised_shapes(const ts_groups *groups, const ts_group *group, ts_arena *arena);

/* The op, the expected value, the inputs and the shapes of one of the advice's promises. */
const char *ts_scope_sentence(const ts_groups *groups, const ts_advice *advice,
                              const ts_group *group, ts_arena *arena);

/* Whether that sentence leaves out shapes or outputs that the config asked for. */
bool ts_scope_is_narrowed(const ts_group *group);

/* Those sentences of all the advice's promises, with no repeats. */
ts_words ts_scope_sentences(const ts_groups *groups, const ts_advice *advice, ts_arena *arena);

#endif
