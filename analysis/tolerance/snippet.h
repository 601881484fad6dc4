/* Tolerances in the syntax of a test suite, ready to paste. Whatever a user named goes only into
 * comments and quoted strings, escaped. */
#ifndef TS_ANALYSIS_TOLERANCE_SNIPPET_H
#define TS_ANALYSIS_TOLERANCE_SNIPPET_H

#include "analysis/tolerance/detection.h"

typedef enum ts_syntax {
    TS_SYNTAX_TORCH,
    TS_SYNTAX_OPINFO,
    TS_SYNTAX_DECOMP,
    TS_SYNTAX_NUMPY,
    TS_SYNTAX_JAX,
    TS_SYNTAX_GTEST,
    TS_SYNTAX_C,
    TS_SYNTAX_YAML,
    TS_SYNTAX_MARKDOWN,
    TS_SYNTAX_COUNT
} ts_syntax;

bool ts_syntax_parse(const char *name, ts_syntax *syntax, ts_error *error);

/* Fails when the syntax cannot state this kind of rule. */
bool ts_syntax_check(ts_syntax syntax, ts_rule_kind kind, ts_error *error);

/* The one line that applies a tolerance where its rule is most at home. */
const char *ts_plain_snippet(const ts_calibration *calibration, const ts_advice *advice,
                             ts_arena *arena);

/* A whole document: any `bug` first, and then each tolerance under its promise. */
const char *ts_snippet(const ts_calibration *calibration, const ts_defect_runs *runs,
                       ts_syntax syntax, ts_arena *arena);

#endif
