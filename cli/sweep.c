#include "sweep/sweep.h"

#include "analysis/summary/summary_json.h"
#include "cli/dry_run.h"
#include "cli/printing.h"
#include "cli/progress.h"
#include "cli/startup_flags.h"
#include "sweep/mpi/comm.h"

#include <stdio.h>

static bool read_flags(const ts_args *args, ts_arena *arena, ts_startup_settings *startup,
                       ts_sweep_settings *settings, ts_error *error) {
    if (!ts_arg(args, "output") && !ts_arg(args, "dry-run")) {
        return ts_fail(error, TS_BAD_INPUT, "sweep needs a file for its results; add -o run.h5");
    }
    if (ts_is_run_file(args->operands[0], arena)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s is a run, not a config; to resume it: tolsweep sweep CONFIG -o %s",
                       args->operands[0], ts_shell_word(arena, args->operands[0]));
    }
    return ts_read_startup_flags(args, startup, error) &&
           ts_read_sweep_settings(args, arena, settings, error) &&
           ts_arg_share(args, "repeat", 0, 1, &settings->repeat, error);
}

static json_t *state_json(const ts_sweep_state *state, const char *output,
                          const ts_verdict_count *results) {
    json_t *phases = json_object();
    for (int phase = 0; phase < TS_PHASE_COUNT; phase++) {
        json_object_set_new(phases, ts_phase_names[phase], json_real(state->phases[phase]));
    }
    return json_pack("{so sI sI sI sb ss so si si sf sf so}", "output", ts_json_text(output),
                     "cases", (json_int_t)state->done, "wanted", (json_int_t)state->wanted,
                     "resumed", (json_int_t)state->resumed, "complete",
                     state->done == state->wanted, "stopped_by", ts_stop_name(state->stop),
                     "verdicts", ts_verdicts_json(results), "ranks", state->ranks, "jobs",
                     state->jobs, "seconds", state->seconds, "export_seconds",
                     state->export_seconds, "phase_seconds", phases);
}

static void print_text(const ts_sweep_state *state, const char *output,
                       const ts_verdict_count *results, ts_arena *arena) {
    if (state->resumed == state->wanted) {
        printf("%s already holds all %s.\n", output, ts_show_counted(state->wanted, "case").text);
    } else if (state->stop == TS_COMPLETE) {
        printf("%s %s in %s, after %s.\n", ts_show_counted(state->totals.cases, "case").text,
               state->totals.cases == 1 ? "is" : "are", output,
               ts_show_duration(state->seconds + state->export_seconds).text);
    } else {
        printf("%s of %s cases are in %s: %s. The same command goes on from there.\n",
               ts_show_count(state->done).text, ts_show_count(state->wanted).text, output,
               state->stop == TS_OUT_OF_TIME ? "the time is up" : "a signal stopped the run");
    }
    const char *list = ts_verdict_list(results, arena);
    if (*list) {
        ts_print_coloured(ts_colour_of_verdicts(results), 0, "Kernel calls: %s.", list);
    }
    ts_print_next_line(ts_arena_format(arena, "tolsweep summary %s", ts_shell_word(arena, output)));
}

static ts_exit conclude(const ts_args *args, const ts_sweep_state *state, const char *output,
                        ts_arena *arena, ts_error *error) {
    ts_verdict_count results = {0};
    memcpy(results.counts, state->totals.verdicts, sizeof results.counts);
    if (args->json) {
        ts_give_json(args, state_json(state, output, &results));
    } else {
        print_text(state, output, &results, arena);
    }
    /* A shard of a small suite may have no cases to run. */
    if (ts_measured_count(&results) == 0 && state->wanted > 0) {
        ts_error_set(error, TS_TOO_LITTLE, "nothing was measured: %s",
                     state->done > 0 ? "no kernel returned an output; `tolsweep summary` says why"
                                     : "the run ended before its first case");
        return TS_EXIT_FAILED;
    }
    return ts_exit_after(state->stop, error);
}

static ts_exit sweep(const ts_args *args, ts_startup *startup, ts_sweep_settings settings,
                     ts_arena *arena, ts_error *error) {
    bool leads = ts_comm().rank == 0;
    if (ts_arg(args, "dry-run")) {
        return !leads || ts_print_dry_run(startup, args, arena, error) ? TS_EXIT_FINE
                                                                       : TS_EXIT_FAILED;
    }
    ts_progress_view view = {.limit = settings.seconds, .noun = "case"};
    settings.watch = ts_progress_show;
    settings.context = &view;
    ts_sweep_state state;
    ts_catch_stop_signals();
    bool fine = ts_sweep(startup, &settings, arena, &state, error);
    ts_progress_clear(&view);
    if (!fine) {
        return TS_EXIT_FAILED;
    }
    return leads ? conclude(args, &state, settings.output, arena, error) : TS_EXIT_FINE;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_startup_settings startup_settings;
    ts_sweep_settings settings;
    ts_startup startup = {0};
    ts_exit status = TS_EXIT_FAILED;
    if (ts_comm_agree(read_flags(args, arena, &startup_settings, &settings, error), error) &&
        ts_startup_start(&startup_settings, arena, &startup, error)) {
        status = sweep(args, &startup, settings, arena, error);
    }
    ts_startup_close(&startup);
    return status;
}

const ts_command ts_sweep_command = {
    .name = "sweep",
    .summary = "Run a config's cases, alone or under mpirun or srun, and store the results",
    .operands = "CONFIG -o run.h5",
    .least_operands = 1,
    .most_operands = 1,
    .flags =
        {
            {"output", "FILE", "where the results go; the same command resumes it", 'o'},
            {"cases", "N", "cases for each suite, in place of the config's"},
            {"time", "TIME", "stop after this long, such as 90s or 10m"},
            TS_STARTUP_FLAGS,
            {"shard", "I/N", "run only part I of N, for a job array; see `tolsweep merge`"},
            {"repeat", "SHARE", "run this share of the cases again on a second rank, and compare"},
            {"mix-builds", NULL, "resume although a kernel's code has changed"},
            TS_REPLACE_STALE_FLAG,
            {"dry-run", NULL, "show sample cases, and estimate time, memory and disk"},
        },
    .example = "mpirun -n 4 tolsweep sweep configs/quickstart.yaml -o run.h5",
    .run = run,
    .distributed = true,
};
