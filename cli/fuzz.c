#include "analysis/summary/phrase.h"
#include "cli/fuzz_progress.h"
#include "cli/startup_flags.h"
#include "core/json.h"
#include "fuzz/search/gaps.h"
#include "sweep/mpi/comm.h"

#include <stdio.h>

#define USUAL_SECONDS 60.0

enum {
    MOST_NAMED = 4 /* in one message; the closing lines name them all */
};

static bool read_flags(const ts_args *args, ts_startup_settings *startup,
                       ts_fuzz_settings *settings, ts_error *error) {
    *settings = (ts_fuzz_settings){.output = ts_arg(args, "output"),
                                   .config_path = args->operands[0],
                                   .climbs = !ts_arg(args, "no-climbing"),
                                   .stops_at_first = ts_arg(args, "first") != NULL};
    if (!settings->output) {
        return ts_fail(error, TS_BAD_INPUT, "fuzz needs a folder for its findings; add -o found");
    }
    if (!ts_read_startup_flags(args, startup, error)) {
        return false;
    }
    settings->cases = startup->cases;
    settings->seconds = settings->cases > 0 ? 0 : USUAL_SECONDS;
    return ts_arg_duration(args, "time", &settings->seconds, error);
}

static void print_results(const ts_args *args, const ts_fuzz_state *state, ts_arena *arena) {
    json_t *document = ts_findings_json(&state->folder, &state->search_state, arena);
    if (!args->json) {
        ts_fuzz_print_closing(state, document, ts_arg(args, "verbose") != NULL);
        json_decref(document);
        return;
    }
    ts_give_json(args, document);
    ts_give_json(args, json_pack("{so sI ss si si sf}", "output", ts_json_text(state->folder.path),
                                 "resumed", (json_int_t)state->resumed, "stopped_by",
                                 ts_stop_name(state->stop), "ranks", state->ranks, "jobs",
                                 state->jobs, "seconds", state->seconds));
}

static const char *hang_sentence(const ts_fuzz_state *state, ts_arena *arena) {
    const ts_suite *suite = ts_target_suite(&state->search_state, state->stuck_target);
    return ts_arena_format(
        arena,
        "%s had not returned from a case of \"%s\" after %s, when the run ended. To catch a hang, "
        "set a `timeout` well under the run's time; it is now %s",
        ts_target_kernel(&state->search_state, state->stuck_target), suite->name,
        ts_show_duration(state->stuck_seconds).text,
        ts_show_duration(suite->kernel_set.timeout).text);
}

/* Names the kernels that the search says nothing about, or is NULL if there are none. */
static const char *unmeasured_sentence(const ts_search_state *search_state, ts_arena *arena) {
    ts_buffer names = {0};
    int count = 0;
    for (int target = 0; target < search_state->target_count; target++) {
        const char *why = ts_why_unmeasured(search_state, target, arena);
        if (why && count++ < MOST_NAMED) {
            ts_buffer_print(&names, "%s%s in \"%s\": %s", count > 1 ? "; nor of " : "",
                            ts_target_kernel(search_state, target),
                            ts_target_suite(search_state, target)->name, why);
        }
    }
    if (count > MOST_NAMED) {
        ts_buffer_print(&names, "; nor of %d more", count - MOST_NAMED);
    }
    const char *list = count > 0 ? ts_plain_text(arena, ts_buffer_text(&names)) : NULL;
    ts_buffer_free(&names);
    return list ? ts_arena_format(arena, "nothing could be judged of %s", list) : NULL;
}

static ts_exit conclude(const ts_args *args, const ts_fuzz_state *state, ts_arena *arena,
                        ts_error *error) {
    print_results(args, state, arena);
    const char *shortfall = state->stuck_target >= 0
                                ? hang_sentence(state, arena)
                                : unmeasured_sentence(&state->search_state, arena);
    if (ts_listed_count(&state->search_state) > 0) {
        if (shortfall) {
            fprintf(stderr, "warning: %s\n", shortfall);
        }
        return TS_EXIT_FINDING;
    }
    if (shortfall) {
        ts_error_set(error, TS_TOO_LITTLE, "%s", shortfall);
        return TS_EXIT_FAILED;
    }
    return ts_exit_after(state->stop, error);
}

static ts_exit fuzz(const ts_args *args, ts_startup *startup, ts_fuzz_settings settings,
                    ts_arena *arena, ts_error *error) {
    ts_fuzz_screen screen = {&settings};
    settings.stale = ts_read_stale_policy(args, arena);
    settings.watch = ts_fuzz_screen_show;
    settings.context = &screen;
    ts_fuzz_state state;
    ts_catch_stop_signals();
    ts_exit status =
        ts_fuzz(startup, &settings, arena, &state, error) ? TS_EXIT_FINE : TS_EXIT_FAILED;
    ts_fuzz_screen_close(&screen);
    if (status == TS_EXIT_FINE && ts_comm().rank == 0) {
        status = conclude(args, &state, arena, error);
    }
    ts_fuzz_free(&state);
    return status;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_startup_settings startup_settings;
    ts_fuzz_settings settings;
    ts_startup startup = {0};
    ts_exit status = TS_EXIT_FAILED;
    if (ts_comm_agree(read_flags(args, &startup_settings, &settings, error), error) &&
        ts_startup_start(&startup_settings, arena, &startup, error)) {
        status = fuzz(args, &startup, settings, arena, error);
    }
    ts_startup_close(&startup);
    return status;
}

const ts_command ts_fuzz_command = {
    .name = "fuzz",
    .summary = "Search for a rare input that breaks a kernel or a rule, and shrink it",
    .operands = "CONFIG -o DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags =
        {
            {"output", "DIR", "where the findings go; the same command resumes it", 'o'},
            {"time", "TIME", "search this long (default: 60s, or no limit with --cases)"},
            {"cases", "N", "cases for each kernel of each suite; repeatable on one rank"},
            TS_STARTUP_FLAGS,
            TS_REPLACE_STALE_FLAG,
            {"first", NULL, "leave each kernel at its first finding"},
            {"no-climbing", NULL, "draw every case afresh"},
            TS_VERBOSE_FLAG,
        },
    .example = "tolsweep fuzz configs/fuzz.yaml -o found --time 10s",
    .run = run,
    .distributed = true,
};
