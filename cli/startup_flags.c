#include "cli/startup_flags.h"

#include "sweep/mpi/comm.h"

#include <string.h>

enum {
    MOST_SHARDS = 1000000
};

static bool read_shard(const char *text, ts_arena *arena, ts_sweep_settings *settings,
                       ts_error *error) {
    const char *slash = strchr(text, '/');
    if (!slash) {
        return ts_fail(error, TS_BAD_INPUT, "--shard: expected I/N, such as 3/8, not \"%s\"", text);
    }
    const char *part = ts_arena_copy_text(arena, text, (size_t)(slash - text));
    if (!ts_parse_integer(slash + 1, 1, MOST_SHARDS, &settings->shard_count, error) ||
        !ts_parse_integer(part, 0, settings->shard_count, &settings->shard, error)) {
        return ts_fail_in(error, "--shard");
    }
    /* N stands for 0, so that arrays numbered from 0 and from 1 both cover every case once. */
    settings->shard %= settings->shard_count;
    return true;
}

bool ts_read_sweep_settings(const ts_args *args, ts_arena *arena, ts_sweep_settings *settings,
                            ts_error *error) {
    const char *shard = ts_arg(args, "shard");
    *settings = (ts_sweep_settings){.output = ts_arg(args, "output"),
                                    .stale = ts_read_stale_policy(args, arena)};
    return ts_arg_duration(args, "time", &settings->seconds, error) &&
           (!shard || read_shard(shard, arena, settings, error));
}

bool ts_read_startup_flags(const ts_args *args, ts_startup_settings *settings, ts_error *error) {
    const char *seed = ts_arg(args, "seed");
    *settings = (ts_startup_settings){.config_path = args->operands[0],
                                      .has_seed = seed != NULL,
                                      .mixes_builds = ts_arg(args, "mix-builds") != NULL};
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

static void print_operands(const ts_args *args, ts_arena *arena, ts_buffer *line) {
    for (int i = 0; i < args->operand_count; i++) {
        ts_buffer_print(line, " %s", ts_shell_word(arena, args->operands[i]));
    }
}

static void print_flag(const ts_args *args, const ts_flag *flag, ts_arena *arena, ts_buffer *line) {
    int cursor = 0;
    for (const char *value; (value = ts_arg_next(args, flag->name, &cursor));) {
        ts_buffer_print(line, " %s%s%s",
                        flag->letter ? ts_arena_format(arena, "-%c", flag->letter)
                                     : ts_arena_format(arena, "--%s", flag->name),
                        flag->value ? " " : "", flag->value ? ts_shell_word(arena, value) : "");
    }
}

/* The operands, and then the flags in the order of the command's table. Operands that look like
 * flags come last. */
static const char *command_line(const ts_args *args, const char *without, const char *added,
                                ts_arena *arena) {
    bool has_dash = false;
    for (int i = 0; i < args->operand_count; i++) {
        has_dash |= args->operands[i][0] == '-';
    }
    ts_buffer line = {0};
    ts_buffer_print(&line, "tolsweep %s", args->command);
    if (!has_dash) {
        print_operands(args, arena, &line);
    }
    for (const ts_flag *flag = args->flags; flag->name; flag++) {
        if (strcmp(flag->name, without) != 0) {
            print_flag(args, flag, arena, &line);
        }
    }
    ts_buffer_print(&line, "%s%s", added, has_dash ? " --" : "");
    if (has_dash) {
        print_operands(args, arena, &line);
    }
    return ts_buffer_finish(&line, arena);
}

bool ts_check_same_arguments(const ts_args *args, ts_arena *arena, ts_error *error) {
    const char *mine = command_line(args, "jobs", "", arena);
    ts_buffer first = {0};
    ts_buffer_print(&first, "%s", mine);
    ts_comm_broadcast(&first);
    bool same = strcmp(first.data, mine) == 0 ||
                ts_fail(error, TS_BAD_INPUT,
                        "it was started as `%s`, but rank 0 as `%s`. The ranks of one launch make "
                        "one run, so give them the same arguments; start each shard on its own",
                        mine, first.data);
    ts_buffer_free(&first);
    return ts_comm_agree(same, error);
}

ts_stale_policy ts_read_stale_policy(const ts_args *args, ts_arena *arena) {
    return (ts_stale_policy){ts_arg(args, "mix-builds") != NULL,
                             ts_arg(args, "replace-stale") != NULL,
                             command_line(args, "replace-stale", " --replace-stale", arena)};
}
