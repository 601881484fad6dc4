/* A command is one file and one row of main.c's table: it describes its flags, and main parses
 * them, answers --help, and prints the JSON and whatever failure the command returns. */
#ifndef TS_CLI_COMMAND_H
#define TS_CLI_COMMAND_H

#include "core/args.h"

typedef enum ts_exit {
    TS_EXIT_FINE,
    TS_EXIT_FINDING,
    TS_EXIT_BAD_INPUT,
    TS_EXIT_UNFINISHED,
    TS_EXIT_FAILED = -1 /* what a command returns for those two: its ts_error's fault decides */
} ts_exit;

/* clang-format off */
#define TS_VERBOSE_FLAG {"verbose", NULL, "print the details behind the answer too", 'v'}
/* clang-format on */

typedef struct ts_command {
    const char *name;
    const char *summary;
    const char *operands; /* for the usage line: "CONFIG -o run.h5" */
    int least_operands, most_operands;
    ts_flag flags[TS_MAX_FLAGS]; /* --help and --json are implied */
    const char *example;
    const char *unknown_flag_hint; /* a line to add when a flag is not one of these; or NULL */
    /* The arena is freed when the command returns. */
    ts_exit (*run)(const ts_args *args, ts_arena *arena, ts_error *error);
    /* It runs on every rank of a launcher, and only rank 0 prints its failure. */
    bool distributed;
} ts_command;

/* Whether --json is among the words, even if they cannot be parsed. */
bool ts_asks_for_json(int count, char **words);

/* As ts_args_parse. It checks the number of operands too. */
bool ts_command_parse(const ts_command *command, int count, char **words, ts_arena *arena,
                      ts_args *args, ts_error *error);
void ts_command_print_help(const ts_command *command);

/* Adds the members of an object to the answer of --json, and frees it. */
void ts_give_json(const ts_args *args, json_t *members);

#endif
