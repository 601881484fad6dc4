#include "cli/progress.h"
#include "cli/pytest_run.h"
#include "cli/startup_flags.h"
#include "sweep/mpi/comm.h"
#include "sweep/pytest/driver.h"

#include <limits.h>
#include <string.h>

#define USUAL_TIMEOUT_SECONDS 300.0

enum {
    USUAL_TRIALS = 400, /* enough for a rate of 1% */
    MOST_TRIALS = 1000000000
};

static bool is_names(const char *text, size_t length, const char *separators) {
    for (size_t i = 0; i < length; i++) {
        bool is_letter = text[i] == '_' || (text[i] & 0x80) || (text[i] >= '0' && text[i] <= '9') ||
                         ((text[i] | 32) >= 'a' && (text[i] | 32) <= 'z');
        if (!is_letter &&
            !(strchr(separators, text[i]) && i > 0 && i + 1 < length && text[i - 1] != text[i])) {
            return false;
        }
    }
    return length > 0;
}

static bool read_helpers(const ts_args *args, ts_arena *arena, ts_words *helpers, ts_error *error) {
    *helpers = (ts_words){0, TS_TAKE(arena, const char *, args->given_count)};
    int cursor = 0;
    for (const char *text; (text = ts_arg_next(args, "helper", &cursor));) {
        const char *roles = strchr(text, ':');
        int count = roles ? ts_names_split(roles + 1, arena).count : 0;
        if (!is_names(text, strcspn(text, ":"), ".") ||
            (roles && (!is_names(roles + 1, strlen(roles + 1), ",") || count < 3 || count > 4))) {
            return ts_fail(error, TS_BAD_INPUT,
                           "--helper %s: give a function's name and those of its parameters, as "
                           "NAME:ACTUAL,EXPECTED,ATOL[,RTOL]",
                           text);
        }
        helpers->items[helpers->count++] = text;
    }
    return true;
}

static bool read_flags(const ts_args *args, ts_arena *arena, ts_pytest_settings *pytest,
                       ts_sweep_settings *settings, ts_error *error) {
    *pytest =
        (ts_pytest_settings){.arguments = {args->operand_count, (const char **)args->operands},
                             .trials = USUAL_TRIALS,
                             .timeout = USUAL_TIMEOUT_SECONDS,
                             .device_name = ts_arg(args, "device-name")};
    const char *seed = ts_arg(args, "seed");
    if (seed && !ts_parse_seed(seed, &pytest->seed, error)) {
        return ts_fail_in(error, "--seed");
    }
    if (!ts_arg(args, "output")) {
        return ts_fail(error, TS_BAD_INPUT,
                       "pytest needs a file for its results; add -o run.h5 before the --");
    }
    if (pytest->device_name && !pytest->device_name[0]) {
        return ts_fail(error, TS_BAD_INPUT, "--device-name: give a name, such as H100");
    }
    ts_study_request checked_early;
    return ts_read_sweep_settings(args, arena, settings, error) &&
           ts_read_study_request(args, &checked_early, error) &&
           ts_arg_integer(args, "trials", 1, MOST_TRIALS, &pytest->trials, error) &&
           ts_arg_integer(args, "jobs", 1, TS_MAX_JOBS, &pytest->jobs, error) &&
           ts_arg_duration(args, "timeout", &pytest->timeout, error) &&
           read_helpers(args, arena, &pytest->helpers, error);
}

static ts_exit answer(const ts_args *args, const ts_sweep_state *state, ts_arena *arena,
                      ts_error *error) {
    ts_reading reading;
    ts_exit status = ts_reading_open(ts_arg(args, "output"), args, arena, &reading, error)
                         ? ts_pytest_summary(&reading, args, error)
                         : TS_EXIT_FAILED;
    ts_reading_close(&reading);
    return state->stop == TS_SIGNALLED ? ts_exit_after(state->stop, error) : status;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_pytest_settings pytest;
    ts_sweep_settings settings = {0};
    if (!ts_comm_agree(read_flags(args, arena, &pytest, &settings, error), error)) {
        return TS_EXIT_FAILED;
    }
    ts_progress_view view = {.limit = settings.seconds, .noun = "trial"};
    settings.watch = ts_progress_show;
    settings.context = &view;
    ts_sweep_state state;
    bool fine = ts_sweep_pytest(&pytest, &settings, arena, &state, error);
    ts_progress_clear(&view);
    if (!fine) {
        return TS_EXIT_FAILED;
    }
    return ts_comm().rank == 0 ? answer(args, &state, arena, error) : TS_EXIT_FINE;
}

const ts_command ts_pytest_command = {
    .name = "pytest",
    .summary = "Run a test suite under many seeds, and find its flaky and vacuous assertions",
    .operands = "-o run.h5 -- PYTEST_ARGUMENTS",
    .most_operands = INT_MAX,
    .flags = {{"output", "FILE", "where the results go; the same command resumes it", 'o'},
              {"trials", "N", "runs of the suite, each with other seeds (default: 400)"},
              {"time", "TIME", "stop after this long, such as 90s or 10m"},
              {"jobs", "N", "workers in each rank (default: its cores, or 1 with a GPU)", 'j'},
              {"shard", "I/N", "run only part I of N, for a job array; see `tolsweep merge`"},
              {"seed", "N", "for another set of trials (default: 0)"},
              {"helper", "NAME:ROLES", "a check of yours: NAME:ACTUAL,EXPECTED,ATOL[,RTOL]"},
              {"timeout", "TIME", "the longest that one test may take (default: 5m)"},
              {"rate", "SHARE", "of runs that the recommended suite may fail (default: 1%)"},
              {"device-name", "NAME", "keeps this run apart from other devices' in a merge"},
              {"mix-builds", NULL, "resume although the code has changed"},
              TS_REPLACE_STALE_FLAG,
              TS_VERBOSE_FLAG},
    .example = "tolsweep pytest -o run.h5 --trials 500 -- tests/test_rms_norm.py -k bf16",
    .unknown_flag_hint = "If it is pytest's flag, put it after --, as in: tolsweep pytest -o "
                         "run.h5 -- tests -k bf16",
    .run = run,
    .distributed = true,
};
