/* The flags that the distributed commands share. */
#ifndef TS_CLI_LAUNCH_FLAGS_H
#define TS_CLI_LAUNCH_FLAGS_H

#include "cli/command.h"
#include "sweep/launch.h"

/* Reads the config's path, --cases, --seed, --jobs and --device. */
bool ts_read_launch_flags(const ts_args *args, ts_launch_settings *settings, ts_error *error);

/* Reads --device, which is the CPU by default. */
bool ts_arg_device(const ts_args *args, ts_device *device, ts_error *error);

#endif
