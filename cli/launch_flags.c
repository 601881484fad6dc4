#include "cli/launch_flags.h"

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

const char *ts_stop_name(ts_stop stop) {
    static const char *const names[] = {
        [TS_COMPLETE] = "complete", [TS_OUT_OF_TIME] = "time", [TS_SIGNALLED] = "signal"};
    return names[stop];
}

ts_exit ts_exit_after(ts_stop stop, ts_error *error) {
    if (stop != TS_SIGNALLED) {
        return TS_EXIT_FINE;
    }
    ts_error_set(error, TS_TOO_LITTLE, "a signal stopped the run; the same command resumes it");
    return TS_EXIT_FAILED;
}
