/* The flags and operands of a command line. The Python package passes its options as such words
 * too. */
#ifndef TS_CORE_ARGS_H
#define TS_CORE_ARGS_H

#include "core/error.h"
#include "core/memory.h"

#include <jansson.h>
#include <tolsweep/kernel.h>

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
#define TS_STRICT_FLAG {"strict", NULL, "count `imprecise`, `suspect` and `unjudged` as findings"}
#define TS_DEVICE_FLAG {"device", "cpu|cuda", "where the kernels run (default: cpu)"}
#define TS_CONFIG_FLAG {"config", "FILE", "a config or a run that declares custom ops"}
/* clang-format on */

typedef struct ts_given {
    const char *name;
    const char *value;
} ts_given;

typedef struct ts_args {
    const char *command;  /* its name */
    const ts_flag *flags; /* that it takes: TS_MAX_FLAGS rows, of which the unused have no name */
    int operand_count;
    char **operands;
    int given_count;
    ts_given *given; /* the flags in the order of the command line */
    bool help;
    json_t *json; /* with --json, the object that main prints at the end; otherwise NULL */
} ts_args;

/* A command's own flags, and then --json and --help. */
typedef struct ts_flag_table {
    ts_flag rows[TS_MAX_FLAGS + 2];
    int count;
} ts_flag_table;

ts_flag_table ts_all_flags(const ts_flag *flags);

/* Fills all of `args` but `json` from the words after the command's name. */
bool ts_args_parse(const char *command, const ts_flag *flags, int count, char **words,
                   ts_arena *arena, ts_args *args, ts_error *error);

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

#endif
