/* Colour on stdout. It only repeats what the words say, so a log or a pipe loses nothing. */
#ifndef TS_CLI_COLOUR_H
#define TS_CLI_COLOUR_H

#include "analysis/summary/verdict_count.h"

typedef enum ts_colour {
    TS_PLAIN,
    TS_BOLD,
    TS_FAINT,
    TS_GREEN,  /* nothing needs doing */
    TS_YELLOW, /* a warning */
    TS_RED,    /* a finding */
    TS_CYAN    /* something to paste */
} ts_colour;

/* Unless the output is a terminal and NO_COLOR is unset or empty, these print nothing. */
void ts_colour_start(ts_colour colour);
void ts_colour_end(ts_colour colour);

/* The colour of the gravest verdict among these. */
ts_colour ts_colour_of_verdicts(const ts_verdict_count *verdicts);

#endif
