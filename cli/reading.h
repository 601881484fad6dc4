/* What the commands that read a run share: opening it, replay lines, and the layout of text. */
#ifndef TS_CLI_READING_H
#define TS_CLI_READING_H

#include "analysis/phrase.h"
#include "cli/command.h"
#include "sweep/config.h"

/* Rows of a command's flags. */
#define TS_SELECTION_FLAGS                                                                \
    {"suite", "NAME", "only this suite", 0}, {"kernel", "NAME", "only this kernel", 0}, { \
        "dtype", "DTYPE", "only cases of this dtype", 0                                   \
    }

#define TS_STRICT_FLAG \
    { "strict", NULL, "count `suspect` and `unjudged` as findings", 0 }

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

/* Refuses to write over a run. */
bool ts_check_output(const ts_reading *reading, const char *path, ts_error *error);

/* Fails with TS_TOO_LITTLE, and says whether the run or the selection is empty. */
ts_exit ts_fail_empty(const ts_reading *reading, ts_error *error);

/* A paragraph, wrapped. Users' text in it cannot steer the terminal. */
void ts_print_paragraph(int indent, const char *format, ...) TS_PRINTF(2, 3);

/* Never wrapped, so that it can be pasted. NULL prints nothing. */
void ts_print_code(int indent, const char *lines);

void ts_print_replay(ts_reading *reading, int indent, const ts_example *example,
                     const ts_rule *rule);

/* Each with the line that replays its worst case, and then what the run lacks. */
void ts_print_alarms(ts_reading *reading, ts_alarms alarms);

/* "Next: tolsweep COMMAND RUN REST" */
void ts_print_next(const ts_reading *reading, const char *command, const char *rest);

/* Zero-initialise one with its arena. Rows may differ in length. */
typedef struct ts_table {
    ts_arena *arena;
    ts_buffer cells; /* of const char *, with NULL after each row */
} ts_table;

void ts_table_cell(ts_table *table, const char *format, ...) TS_PRINTF(2, 3);
void ts_table_end_row(ts_table *table);

/* A whole row of headings, separated by |. */
void ts_table_headings(ts_table *table, const char *headings);

/* Prints it in aligned columns, and empties it. */
void ts_table_print(ts_table *table, int indent);

#endif
