/* Notices a kernel that fails on every case, so that a sweep does not spend a night on it. */
#ifndef TS_SWEEP_FAIL_FAST_H
#define TS_SWEEP_FAIL_FAST_H

#include "analysis/store/journal.h"

typedef struct ts_suite_fail_fast ts_suite_fail_fast;

typedef struct ts_fail_fast {
    const ts_manifest *manifest;
    ts_suite_fail_fast *suites;
    ts_arena *arena;
} ts_fail_fast;

ts_fail_fast ts_fail_fast_start(const ts_manifest *manifest, ts_arena *arena);

/* Reads a batch that took `seconds`, until each of its suite's kernels has worked once. Fails, with
 * the kernel's own words, once one has failed for long enough. */
bool ts_fail_fast_check(ts_fail_fast *fail_fast, const char *batch, size_t size, double seconds,
                        ts_error *error);

#endif
