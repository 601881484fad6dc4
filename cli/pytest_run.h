/* What the commands that read a run do when it is a run of pytest. */
#ifndef TS_CLI_PYTEST_RUN_H
#define TS_CLI_PYTEST_RUN_H

#include "analysis/assertions/study.h"
#include "cli/run_common.h"

/* clang-format off */
#define TS_HEADROOM_FLAG {"headroom", "F", "for a run of pytest: the room to keep (default: 2)"}
/* clang-format on */

ts_exit ts_pytest_summary(ts_reading *reading, const ts_args *args, ts_error *error);
ts_exit ts_pytest_audit(ts_reading *reading, const ts_args *args, ts_error *error);
ts_exit ts_pytest_recommend(ts_reading *reading, const ts_args *args, ts_error *error);
ts_exit ts_pytest_report(ts_reading *reading, const ts_args *args, ts_error *error);
ts_exit ts_pytest_diff(ts_reading *old, ts_reading *new, const ts_args *args, ts_error *error);

/* Refuses the flags that only a sweep of a config has a meaning for. */
bool ts_check_pytest_flags(const ts_args *args, ts_error *error);

/* Reads --rate, --confidence and --headroom. */
bool ts_read_study_request(const ts_args *args, ts_study_request *request, ts_error *error);

#endif
