/* A suite's `captures`: the case files that its cases come from. A config names files and folders.
 * Written out again, it holds each file's hash and case, so that a run can tell when one has
 * changed, and can be read where there are none. Private to reading and writing configs. */
#ifndef TS_CASES_CONFIG_CAPTURES_H
#define TS_CASES_CONFIG_CAPTURES_H

#include "cases/config/read_space.h"

/* Call it once the suite's other keys are read. */
bool ts_read_captures(const ts_suite_reader *r, const ts_node *node);

/* Refuses `captured` in a suite with no captures, or as one of several choices. */
bool ts_check_captured_inputs(const ts_suite *suite, ts_error *error);

/* NULL for a suite that has none. */
json_t *ts_captures_json(const ts_suite *suite, ts_arena *arena);

/* Names a file that is gone, changed or new, or gives NULL. */
const char *ts_captures_difference(const ts_suite *earlier, const ts_suite *now, ts_arena *arena);

#endif
