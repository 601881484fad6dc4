/* Draws a suite's cases. Each is independent of the others, and depends only on the config's seed,
 * the suite's name and space, and its index. Captures are drawn without replacement. */
#ifndef TS_CASES_CONFIG_DRAW_H
#define TS_CASES_CONFIG_DRAW_H

#include "cases/config/config.h"
#include "core/random.h"

ts_case ts_draw_case(const ts_config *config, int suite, int64_t index);

/* One draw from any sequence. It may be larger than max_case_bytes. */
ts_case ts_draw_from(const ts_suite *suite, ts_random *random);

/* Whether a draw will do: it fits max_case_bytes, or else the suite samples it, and it can be. Such
 * a case is then made contiguous, and given its `sample`. */
bool ts_suite_admit(const ts_suite *suite, ts_case *recipe);

/* The row of the suite's settings that a drawn case has, or 0 if there are none. */
int ts_setting_row(const ts_suite *suite, const ts_case *recipe);

/* Whether an input is as its capture has it, present or not. */
bool ts_suite_takes_captured(const ts_suite *suite, int input);

/* Whether it would be, in a suite whose captures are not yet read. */
bool ts_suite_leaves_to_capture(const ts_suite *suite, int input);

/* Whether `layout: channels_last` applies to an input. */
bool ts_operand_has_channels(const ts_operand *operand);

/* Refuses a space in which too few draws fit max_case_bytes for redrawing to end, or which
 * states options and dtypes that the op does not admit together. */
bool ts_suite_check_fit(const ts_suite *suite, ts_error *error);

#endif
