/* A tolerance as an assertion that runs as it stands. In it, `expected` has the output's dtype, and
 * an fp64 reference is called `expected_fp64`. */
#ifndef TS_ANALYSIS_TOLERANCE_ASSERTION_H
#define TS_ANALYSIS_TOLERANCE_ASSERTION_H

#include "analysis/tolerance/snippet.h"

/* An assertion for the torch, numpy or gtest syntax, or NULL when that has none for the rule. */
const char *ts_assertion_template(ts_syntax syntax, ts_rule_kind kind);
const char *ts_assertion(ts_syntax syntax, const ts_advice *advice, ts_arena *arena);

#endif
