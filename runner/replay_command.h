/* The command that runs one case again, as reports and findings print it. */
#ifndef TS_RUNNER_REPLAY_COMMAND_H
#define TS_RUNNER_REPLAY_COMMAND_H

#include "cases/config/kernel_set.h"

typedef struct ts_replay {
    const char *subject; /* a case's text, or the path of its file */
    const char *kernel;
    const char *against; /* or NULL for the reference */
    const ts_rule *rule; /* or NULL */
    const char *config;  /* the file that declares a custom op, or NULL */
    const char *folder;  /* where the paths in the kernels' names start */
    double timeout;
    ts_device device;
} ts_replay;

/* For a shell in the working folder. */
const char *ts_replay_line(const ts_replay *replay, ts_arena *arena);

#endif
