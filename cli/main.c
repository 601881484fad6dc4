/* Finds the command, runs it, and turns its failure into a message and an exit status. */
#include "cli/command.h"
#include "cli/man_page.h"
#include "cli/startup_flags.h"
#include "core/json.h"
#include "core/simd.h"
#include "core/text.h"
#include "kernels/ops/op.h"
#include "sweep/mpi/comm.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

extern const ts_command ts_judge_command, ts_replay_command, ts_pytest_command;
extern const ts_command ts_sweep_command, ts_summary_command, ts_report_command, ts_diff_command;
extern const ts_command ts_recommend_command, ts_audit_command, ts_fuzz_command;
extern const ts_command ts_export_command, ts_merge_command, ts_list_command, ts_selftest_command;

static const ts_command *const commands[] = {
    &ts_pytest_command, &ts_judge_command,     &ts_replay_command,
    &ts_sweep_command,  &ts_summary_command,   &ts_report_command,
    &ts_diff_command,   &ts_recommend_command, &ts_audit_command,
    &ts_fuzz_command,   &ts_export_command,    &ts_merge_command,
    &ts_list_command,   &ts_selftest_command,  NULL,
};

static const char purpose[] =
    "Measures how far kernels lie from an fp64 reference, tells rounding from bugs,\n"
    "and recommends test tolerances with a stated flake rate.\n";

static void print_overview(FILE *out) {
    fprintf(out, "usage: tolsweep COMMAND [flags]\n\n%s\n", purpose);
    for (int i = 0; commands[i]; i++) {
        fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    }
    fprintf(out, "\n`tolsweep COMMAND --help` gives its flags. For example:\n"
                 "  tolsweep sweep configs/quickstart.yaml -o run.h5\n");
}

static const ts_command *find_command(const char *name, ts_error *error) {
    const char *names[TS_COUNT(commands)] = {0};
    for (int i = 0; commands[i]; i++) {
        names[i] = commands[i]->name;
    }
    int row;
    return ts_parse_name("command", name, TS_ALL_NAMES(names), &row, error) ? commands[row] : NULL;
}

static ts_exit help(const char *name, ts_error *error) {
    if (!name || name[0] == '-') {
        print_overview(stdout);
        return TS_EXIT_FINE;
    }
    const ts_command *command = find_command(name, error);
    if (command) {
        ts_command_print_help(command);
    }
    return command ? TS_EXIT_FINE : TS_EXIT_FAILED;
}

static ts_exit run_command(int count, char **words, json_t *json, ts_arena *arena,
                           ts_error *error) {
    const ts_command *command = find_command(words[0], error);
    if (!command || (command->distributed && !ts_comm_start(error))) {
        return TS_EXIT_FAILED;
    }
    ts_args args;
    bool parsed = ts_command_parse(command, count - 1, words + 1, arena, &args, error);
    if (!ts_comm_agree(parsed && ts_simd_check(error), error) ||
        (command->distributed && !ts_check_same_arguments(&args, arena, error))) {
        return TS_EXIT_FAILED;
    }
    if (args.help && ts_comm().rank == 0) {
        ts_command_print_help(command);
    }
    args.json = json;
    return args.help ? TS_EXIT_FINE : command->run(&args, arena, error);
}

static ts_exit run(int count, char **words, json_t *json, ts_arena *arena, ts_error *error) {
    if (count == 0) {
        print_overview(stderr);
        return TS_EXIT_BAD_INPUT;
    }
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0) {
        return help(words[1], error);
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("tolsweep %s\n", TS_VERSION);
        return TS_EXIT_FINE;
    }
    if (strcmp(words[0], "--man-page") == 0) {
        ts_print_man_page(purpose, commands);
        return TS_EXIT_FINE;
    }
    return run_command(count, words, json, arena, error);
}

static ts_exit status_of(const ts_error *error) {
    return error->fault == TS_BAD_INPUT ? TS_EXIT_BAD_INPUT : TS_EXIT_UNFINISHED;
}

/* A failure joins whatever answer there is, so that stdout holds one document. Alone it takes one
 * line, since it may follow rows of JSON Lines. */
static void print_json(json_t *json, const ts_error *failure) {
    size_t layout = json_object_size(json) > 0 ? JSON_INDENT(2) : 0;
    if (failure) {
        json_object_set_new(json, "error",
                            json_pack("{si so}", "status", (int)status_of(failure), "message",
                                      ts_json_text(failure->message)));
    }
    if (json_object_size(json) > 0) {
        json_dumpf(json, stdout, layout | JSON_REAL_PRECISION(17));
        putchar('\n');
    }
}

static ts_exit finish(ts_exit status, json_t *json, ts_error *error) {
    bool leads = ts_comm().rank == 0;
    if (json && leads) {
        print_json(json, status == TS_EXIT_FAILED ? error : NULL);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != TS_EXIT_FAILED) {
        ts_error_set_errno(error, TS_SYSTEM, "cannot write the output");
        status = TS_EXIT_FAILED;
    }
    if (status == TS_EXIT_FAILED && leads) {
        fprintf(stderr, "tolsweep: %s%s\n",
                error->fault == TS_INTERNAL ? "internal error, please report it: " : "",
                error->message);
    }
    return status == TS_EXIT_FAILED ? status_of(error) : status;
}

int main(int argc, char **argv) {
    /* A file-size limit then fails the write, which is handled, instead of killing the process. */
    signal(SIGXFSZ, SIG_IGN);
    ts_arena arena = {0};
    ts_error error = {0};
    json_t *json = ts_asks_for_json(argc - 1, argv + 1) ? json_object() : NULL;
    ts_exit status = finish(run(argc - 1, argv + 1, json, &arena, &error), json, &error);
    json_decref(json);
    ts_arena_free(&arena);
    ts_comm_stop(status);
    return status;
}
