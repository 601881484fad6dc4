#include "cli/terminal.h"

#include "core/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    USUAL_COLUMNS = 80,
    USUAL_ROWS = 24
};

#define SHORTEST_LOG_GAP 5.0
#define LONGEST_LOG_GAP 300.0

bool ts_has_terminal(void) {
    const char *kind = getenv("TERM");
    return isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

ts_window ts_terminal_window(void) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (ts_window){size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS,
                       size.ws_row > 0 ? size.ws_row : USUAL_ROWS};
}

double ts_next_log_time(double seconds) {
    return seconds + fmin(fmax(SHORTEST_LOG_GAP, seconds / 2), LONGEST_LOG_GAP);
}

void ts_warn_of_no_locks(void) {
    fputs("warning: this file system has no locks, so nothing stops a second run from writing the "
          "same output\n",
          stderr);
}

void ts_print_ranks(int ranks, int jobs) {
    fprintf(stderr, "%s, %s", ts_show_counted(ranks, "rank").text,
            ts_show_counted(jobs, "job").text);
}
