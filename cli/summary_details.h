/* What `summary --verbose` adds: each suite's tables of errors and rules, and worst cases. */
#ifndef TS_CLI_SUMMARY_DETAILS_H
#define TS_CLI_SUMMARY_DETAILS_H

#include "analysis/summary/summary.h"
#include "cli/run_common.h"

void ts_print_summary_details(ts_reading *reading, const ts_summary *summary);

#endif
