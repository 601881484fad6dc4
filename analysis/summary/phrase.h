/* Pieces of text that the terminal, the snippets and the report share. */
#ifndef TS_ANALYSIS_SUMMARY_PHRASE_H
#define TS_ANALYSIS_SUMMARY_PHRASE_H

#include "analysis/summary/verdict_count.h"
#include "core/text.h"

/* Valid UTF-8 on one line, with escapes for whatever could steer a terminal, end a comment or turn
 * the direction of writing. A user's names go through it on their way to anything but JSON. */
const char *ts_plain_text(ts_arena *arena, const char *text);

/* A message without the traceback that may follow it, and cut to a few hundred bytes. It goes
 * inside a sentence, so it loses its own full stop. */
const char *ts_first_line(ts_arena *arena, const char *message);

/* Plain text in double quotes, with the escapes that JSON, Python and YAML share. */
const char *ts_quoted_text(ts_arena *arena, const char *text);

ts_shown ts_show_share(double share); /* 0.0012 as 0.12%; never 100% for less than all */
ts_shown ts_show_rough(double value); /* three digits; - for NaN */

/* A result's score, which is in sigmas: "17,496 times the usual rounding error". */
const char *ts_score_phrase(double score, ts_arena *arena);

/* The texts that are not NULL, with a separator between them. */
const char *ts_join(ts_arena *arena, const char *separator, const char *const *texts, int count);

/* "the fp64 reference", or whatever else the suite's test compares with. */
const char *ts_against_phrase(const ts_suite_info *suite, ts_arena *arena);

/* "3 bug, 997 ok" */
const char *ts_verdict_list(const ts_verdict_count *verdicts, ts_arena *arena);

#endif
