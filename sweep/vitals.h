/* Notices a kernel that fails on every case, so that a sweep does not spend a night on it. */
#ifndef TS_SWEEP_VITALS_H
#define TS_SWEEP_VITALS_H

#include "analysis/journal.h"

typedef struct ts_suite_vitals ts_suite_vitals;

typedef struct ts_vitals {
    const ts_manifest *manifest;
    ts_suite_vitals *suites;
    ts_arena *arena;
} ts_vitals;

ts_vitals ts_vitals_start(const ts_manifest *manifest, ts_arena *arena);

/* Reads a batch that took `seconds`, until each of its suite's kernels has worked once. Fails, with
 * the kernel's own words, once one has failed for long enough. */
bool ts_vitals_check(ts_vitals *vitals, const char *batch, size_t size, double seconds,
                     ts_error *error);

#endif
