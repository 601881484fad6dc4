/* What a search shows: its status on stderr while it runs, and its closing lines on stdout. */
#ifndef TS_CLI_FUZZ_PROGRESS_H
#define TS_CLI_FUZZ_PROGRESS_H

#include "fuzz/fuzz.h"

/* Set `settings`, and zero the rest. */
typedef struct ts_fuzz_screen {
    const ts_fuzz_settings *settings;
    bool started, is_terminal;
    int lines_up;   /* how many of the terminal's lines to draw over */
    double next;    /* when to show it again */
    ts_buffer told; /* of bool, by number: the findings that have been logged */
} ts_fuzz_screen;

/* A watcher for ts_fuzz_settings, whose context is the screen. */
void ts_fuzz_screen_show(void *context, const ts_fuzz_state *state);

/* Removes the status, before anything else is printed. */
void ts_fuzz_screen_close(ts_fuzz_screen *screen);

/* fuzz_summary.c: the findings, the worst suspects, and what was covered. */
void ts_fuzz_print_closing(const ts_fuzz_state *state, const json_t *document, bool is_verbose);

#endif
