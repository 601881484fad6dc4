/* Runs an op's planted defects on the first cases of a suite, against the suite's own `against`, so
 * that analysis can say which of them a tolerance would catch. */
#ifndef TS_RUNNER_RUN_DEFECTS_H
#define TS_RUNNER_RUN_DEFECTS_H

#include "analysis/tolerance/detection.h"
#include "cases/config/config.h"

typedef struct ts_power_request {
    const ts_config *config;
    const ts_suite_info *info;
    int suite;
    ts_device device;
    int64_t cases;
    /* Stops at the first case that would pass this. It is an estimate from sizes, not a clock, so
     * that the same command always gives the same answer. */
    double seconds;
} ts_power_request;

/* An op with no planted defects gives zeroed runs. */
bool ts_power_run(const ts_power_request *request, ts_arena *arena, ts_defect_runs *runs,
                  ts_error *error);

#endif
