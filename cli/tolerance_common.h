/* What recommend, audit and report share: the flags of a promise, and runs of planted defects. */
#ifndef TS_CLI_TOLERANCE_COMMON_H
#define TS_CLI_TOLERANCE_COMMON_H

#include "analysis/tolerance/detection.h"
#include "cli/run_common.h"

/* clang-format off */
#define TS_PROMISE_FLAGS \
    {"rate", "SHARE", "the flake rate to keep to (default: 1e-3; for a run of pytest, 1%)"}, \
    {"confidence", "SHARE", "of the promise (default: 0.95)"}, \
    {"test-cases", "N", "the test runs N cases, and --rate is for the whole test"}, \
    {"power", "N", "run planted defects on N cases (default: a second's worth)"}, \
    TS_SELECTION_FLAGS

#define TS_SPLIT_FLAG \
    {"by", "LIST", "split by output, device, size, params, or a dim's or a parameter's name"}
/* clang-format on */

/* Reads those flags and --across. The rule is `usual_rule` unless --rule is given. */
bool ts_request_from_args(const ts_args *args, const char *usual_rule, const ts_reading *reading,
                          ts_tolerance_request *request, ts_error *error);

/* Runs the planted defects as --power asks. Without the flag they run only if `by_default`. There
 * is one for each suite. NULL on failure. */
const ts_defect_runs *ts_run_defects(ts_reading *reading, const ts_args *args,
                                     const ts_calibration *calibration, bool by_default,
                                     ts_error *error);

/* A finding when the run holds one, or when `refuted`. Otherwise fails with TS_TOO_LITTLE, and how
 * many cases to sweep, if a group has too few for its rate. */
ts_exit ts_advice_status(const ts_reading *reading, const ts_args *args,
                         const ts_calibration *calibration, bool refuted, ts_error *error);

#endif
