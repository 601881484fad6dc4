/* A command is one file and one row of main.c's table: it describes its flags, and main parses
 * them, answers --help, and prints the JSON and whatever failure the command returns. */
#ifndef TS_CLI_COMMAND_H
#define TS_CLI_COMMAND_H

#include "core/error.h"
#include "core/memory.h"

#include <jansson.h>
#include <tolsweep/kernel.h>

typedef enum ts_exit {
    TS_EXIT_FINE,
    TS_EXIT_FINDING,
    TS_EXIT_BAD_INPUT,
    TS_EXIT_UNFINISHED,
    TS_EXIT_FAILED = -1 /* what a command returns for those two: its ts_error's fault decides */
} ts_exit;

enum {
    TS_MAX_FLAGS = 20
};

typedef struct ts_flag {
    const char *name;  /* without the dashes */
    const char *value; /* what to call its value in the help, or NULL for a switch */
    const char *help;
    char letter; /* of its short form, or 0 */
    bool once;   /* a second use is refused, where it would look like one more value */
} ts_flag;

/* clang-format off */
#define TS_STRICT_FLAG {"strict", NULL, "count `suspect` and `unjudged` as findings"}
#define TS_DEVICE_FLAG {"device", "cpu|cuda", "where the kernels run (default: cpu)"}
#define TS_CONFIG_FLAG {"config", "FILE", "a config or a run that declares custom ops"}
/* clang-format on */

typedef struct ts_given {
    const char *name;
    const char *value;
} ts_given;

typedef struct ts_args {
    const struct ts_command *command;
    int operand_count;
    char **operands;
    int given_count;
    ts_given *given; /* the flags in the order of the command line */
    bool help;
    json_t *json; /* with --json, the object that main prints at the end; otherwise NULL */
} ts_args;

typedef struct ts_command {
    const char *name;
    const char *summary;
    const char *operands; /* for the usage line: "CONFIG -o run.h5" */
    int least_operands, most_operands;
    ts_flag flags[TS_MAX_FLAGS]; /* --help and --json are implied */
    const char *example;
    /* The arena is freed when the command returns. */
    ts_exit (*run)(const ts_args *args, ts_arena *arena, ts_error *error);
    /* It runs on every rank of a launcher, and only rank 0 prints its failure. */
    bool distributed;
} ts_command;

/* Whether --json is among the words, even if they cannot be parsed. */
bool ts_asks_for_json(int count, char **words);

/* Fills all of `args` but `json` from the words after the command's name. */
bool ts_args_parse(const ts_command *command, int count, char **words, ts_arena *arena,
                   ts_args *args, ts_error *error);
void ts_command_print_help(const ts_command *command);

/* A flag's last value, "" for a switch, or NULL when it was not given. */
const char *ts_arg(const ts_args *args, const char *name);

/* A repeated flag's values in turn, or NULL after the last. Start `cursor` at 0. */
const char *ts_arg_next(const ts_args *args, const char *name, int *cursor);

/* These leave the value as it is when the flag was not given. Bounds are inclusive. */
bool ts_arg_integer(const ts_args *args, const char *name, int64_t low, int64_t high,
                    int64_t *value, ts_error *error);
bool ts_arg_share(const ts_args *args, const char *name, double low, double high, double *value,
                  ts_error *error); /* 0.05 or 5% */
bool ts_arg_duration(const ts_args *args, const char *name, double *seconds, ts_error *error);

/* Reads --device, which is the CPU by default. */
bool ts_arg_device(const ts_args *args, ts_device *device, ts_error *error);

/* Adds the members of an object to the answer of --json, and frees it. */
void ts_give_json(const ts_args *args, json_t *members);

#endif
