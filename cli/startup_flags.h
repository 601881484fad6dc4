/* What the distributed commands share: their flags, and how they end. */
#ifndef TS_CLI_STARTUP_FLAGS_H
#define TS_CLI_STARTUP_FLAGS_H

#include "cli/command.h"
#include "sweep/coordinator.h"

/* clang-format off */
#define TS_STARTUP_FLAGS \
    {"seed", "N", "the seed, in place of the config's"}, \
    {"jobs", "N", "cases at a time in each rank (default: its share of the cores)", 'j'}, \
    TS_DEVICE_FLAG
/* clang-format on */

/* Reads the config's path, --cases and those flags. */
bool ts_read_startup_flags(const ts_args *args, ts_startup_settings *settings, ts_error *error);

/* Reads -o, --time, --shard and the flags of a stale output. */
bool ts_read_sweep_settings(const ts_args *args, ts_arena *arena, ts_sweep_settings *settings,
                            ts_error *error);

/* For `stopped_by` in JSON. */
const char *ts_stop_name(ts_stop stop);

/* A signal ends a run in good order, but leaves it unfinished. */
ts_exit ts_exit_after(ts_stop stop, ts_error *error);

/* clang-format off */
#define TS_REPLACE_STALE_FLAG \
    {"replace-stale", NULL, "start afresh if the output is of another config or other code"}
/* clang-format on */

/* Reads that flag and --mix-builds. */
ts_stale_policy ts_read_stale_policy(const ts_args *args, ts_arena *arena);

/* Every rank calls it. It refuses ranks whose command lines differ in anything but --jobs, since
 * all of them would follow rank 0's. */
bool ts_check_same_arguments(const ts_args *args, ts_arena *arena, ts_error *error);

#endif
