#include "cli/launch_flags.h"

#include "sweep/driver/driver.h"

bool ts_arg_device(const ts_args *args, ts_device *device, ts_error *error) {
    const char *name = ts_arg(args, "device");
    int row = TS_CPU;
    if (name && !ts_parse_name("device", name, TS_ALL_NAMES(ts_device_names), &row, error)) {
        return ts_fail_in(error, "--device");
    }
    *device = (ts_device)row;
    return true;
}

bool ts_read_launch_flags(const ts_args *args, ts_launch_settings *settings, ts_error *error) {
    const char *seed = ts_arg(args, "seed");
    *settings = (ts_launch_settings){.config_path = args->operands[0], .has_seed = seed != NULL};
    if (seed && !ts_parse_seed(seed, &settings->seed, error)) {
        return ts_fail_in(error, "--seed");
    }
    return ts_arg_integer(args, "cases", 1, TS_MAX_CASES, &settings->cases, error) &&
           ts_arg_integer(args, "jobs", 1, TS_MAX_JOBS, &settings->jobs, error) &&
           ts_arg_device(args, &settings->device, error);
}
