/* What the commands that read a run share: opening it, its flags, and replay lines. */
#ifndef TS_CLI_RUN_COMMON_H
#define TS_CLI_RUN_COMMON_H

#include "analysis/summary/alarm.h"
#include "cases/config/config.h"
#include "cli/command.h"
#include "cli/printing.h"
#include "core/output_file.h"

/* Rows of a command's flags. */
/* clang-format off */
#define TS_SELECTION_FLAGS \
    {"suite", "NAME", "only this suite", .once = true}, \
    {"kernel", "KERNEL", "only this kernel", 'k', .once = true}, \
    {"dtype", "DTYPE", "only cases of this dtype", .once = true}

#define TS_BY_PARAMS_FLAG {"by", "LIST", "split by these kernel parameters, or by all `params`"}
/* clang-format on */

typedef struct ts_reading {
    ts_run_file run;
    ts_config config;
    bool has_config; /* false when this build cannot read it; then no case can be drawn again */
    ts_arena *arena;
} ts_reading;

/* Opens the run with the selection flags. Close it whether or not this succeeds. */
bool ts_reading_open(const char *path, const ts_args *args, ts_arena *arena, ts_reading *reading,
                     ts_error *error);
void ts_reading_close(ts_reading *reading);

typedef ts_exit (*ts_reading_job)(ts_reading *reading, const ts_args *args, ts_error *error);

/* Does a job on the run that is the first operand. */
ts_exit ts_with_run(ts_reading_job job, const ts_args *args, ts_arena *arena, ts_error *error);

ts_replayer ts_reading_replayer(ts_reading *reading);

/* The words of every use of a flag, each of which may be a list with commas. */
ts_words ts_listed_words(const ts_args *args, const char *flag, ts_arena *arena);

/* Reads TS_BY_PARAMS_FLAG. */
bool ts_arg_by_params(const ts_args *args, const ts_reading *reading, ts_words *by,
                      ts_error *error);

/* As ts_check_replaceable. It also refuses a run's name, which a sweep may be about to write. */
bool ts_check_output(const ts_reading *reading, const char *path, const char *kind,
                     ts_is_own_output *is_own, ts_error *error);

/* Says that a page has been written. `gaps` may be NULL. */
void ts_tell_of_report(const ts_args *args, const char *path, const char *page, const char *answer,
                       const char *gaps);

/* Fails with TS_TOO_LITTLE, and says whether the run or the selection is empty. */
ts_exit ts_fail_empty(const ts_reading *reading, ts_error *error);

void ts_print_replay(ts_reading *reading, int indent, const ts_example *example,
                     const ts_rule *rule);

/* Each with the line that replays its worst case, and then what the run lacks. */
void ts_print_alarms(ts_reading *reading, ts_alarms alarms);

/* "Next: tolsweep COMMAND RUN FLAGS REST". The flags are those of `args` that select cases or state
 * the promise, so that the next command answers the same question. `rest` may be NULL. */
void ts_print_next(const ts_reading *reading, const ts_args *args, const char *command,
                   const char *rest);

/* If there is a finding, makes its replay the next command, and returns true. */
bool ts_print_replay_next(ts_reading *reading, ts_alarms alarms);

/* Tells that a brief answer has more behind it. */
void ts_print_verbose_hint(void);

/* Reads the custom ops of --config, which is a config or a run. With no flag there are none. */
bool ts_arg_custom_ops(const ts_args *args, ts_arena *arena, ts_config *config, ts_error *error);

#endif
