/* How `diff` shows its answer: what the text and the JSON share, and the function that makes each.
 */
#ifndef TS_CLI_DIFF_VIEW_H
#define TS_CLI_DIFF_VIEW_H

#include "analysis/diff/diff.h"
#include "cli/run_common.h"

/* One pair, with what it takes to put it in words. */
typedef struct ts_diff_view {
    const ts_pair_diff *pair;
    const ts_suite_info *suite; /* the new side's */
    const char *kernels[2];
    ts_reading *reading; /* the new side's */
} ts_diff_view;

ts_diff_view ts_diff_view_of(const ts_diff *diff, int row, ts_reading *reading);

const char *ts_change_name(ts_change change);

/* Names the cases of one of the pair's slices, as in "cols >= 512". */
const char *ts_slice_phrase(const ts_diff_view *at, int row);

/* The line that replays a case on the new side. A negative index gives NULL. */
const char *ts_diff_replay(const ts_diff_view *at, int64_t index);

json_t *ts_diff_json(const ts_diff *diff, ts_reading *reading);                    /* diff_json.c */
void ts_diff_print(const ts_diff *diff, ts_reading *reading, const ts_args *args); /* diff_text.c */

#endif
