/* What `judge` and `replay` share as commands: starting, printing, and the exit status. */
#ifndef TS_CLI_JUDGE_COMMAND_H
#define TS_CLI_JUDGE_COMMAND_H

#include "cli/command.h"
#include "runner/diagnose/judging.h"

/* Reads the flags that do not depend on the op. Close the pool afterwards, whatever happens. */
bool ts_judging_start(ts_judging *judging, ts_error *error);

/* Studies the diagnosis, prints it, and gives the exit status. */
ts_exit ts_judging_conclude(ts_judging *judging, ts_error *error);

void ts_judging_print(const ts_judging *judging);             /* judge_text.c */
void ts_judging_print_explanation(const ts_judging *judging); /* judge_explain.c */

#endif
