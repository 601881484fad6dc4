/* A sweep's progress on stderr: a bar for a terminal, and an occasional plain line for a log. */
#ifndef TS_CLI_PROGRESS_H
#define TS_CLI_PROGRESS_H

#include "sweep/sweep.h"

typedef struct ts_progress_mark {
    int64_t done;
    double seconds;
} ts_progress_mark;

/* Set the first two fields, and zero the rest. */
typedef struct ts_progress_view {
    double limit;     /* the sweep's --time, or 0 */
    const char *noun; /* "case" or "trial" */
    bool started;
    bool bar_is_up;
    double next;                  /* when to show it again */
    ts_progress_mark first, last; /* when new results were first and last seen */
} ts_progress_view;

/* A watcher for ts_sweep_settings, whose context is the view. */
void ts_progress_show(void *context, const ts_sweep_state *state);

/* Takes the bar down, before anything else is printed. */
void ts_progress_clear(ts_progress_view *view);

#endif
