#include "cli/colour.h"

#include "cli/terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* mpirun gives a rank a terminal for stdout even when its own goes to a file. It gives none for
 * stderr, so both must be terminals. */
static bool shows(ts_colour colour) {
    const char *refusal = getenv("NO_COLOR");
    return colour != TS_PLAIN && !(refusal && *refusal) && isatty(STDOUT_FILENO) &&
           ts_has_terminal();
}

void ts_colour_start(ts_colour colour) {
    static const int codes[] = {[TS_BOLD] = 1,    [TS_FAINT] = 2, [TS_GREEN] = 32,
                                [TS_YELLOW] = 33, [TS_RED] = 31,  [TS_CYAN] = 36};
    if (shows(colour)) {
        printf("\033[%dm", codes[colour]);
    }
}

void ts_colour_end(ts_colour colour) {
    if (shows(colour)) {
        fputs("\033[0m", stdout);
    }
}

ts_colour ts_colour_of_verdicts(const ts_verdict_count *verdicts) {
    if (ts_finding_count(verdicts, false) > 0) {
        return TS_RED;
    }
    return ts_finding_count(verdicts, true) > 0 || verdicts->counts[TS_OK] == 0 ? TS_YELLOW
                                                                                : TS_GREEN;
}
