/* What the progress of a sweep and of a search share: the terminal on stderr, or else a log. */
#ifndef TS_CLI_TERMINAL_H
#define TS_CLI_TERMINAL_H

#include <stdbool.h>

typedef struct ts_window {
    int columns, rows;
} ts_window;

/* Whether stderr can be drawn over. */
bool ts_has_terminal(void);

ts_window ts_terminal_window(void);

/* When a log that has a line at this time of the run is due its next. They thin out. */
double ts_next_log_time(double seconds);

void ts_warn_of_no_locks(void);

/* "4 ranks, 16 jobs", on stderr. */
void ts_print_ranks(int ranks, int jobs);

#endif
