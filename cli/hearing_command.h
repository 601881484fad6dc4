/* What `judge` and `replay` share as commands: starting, printing, and the exit status. */
#ifndef TS_X_H
#define TS_X_H

#include "cli/command.h"
#include "cli/hearing.h"

/* Reads the flags that do not depend on the op. Close the pool afterwards, whatever happens. */
bool ts_hearing_start(ts_hearing *hearing, ts_error *error);

/* Studies the review, prints it, and gives the exit status. */
ts_exit ts_hearing_conclude(ts_hearing *hearing, ts_error *error);

void ts_hearing_print(const ts_hearing *hearing);             /* hearing_text.c */
void ts_hearing_print_explanation(const ts_hearing *hearing); /* hearing_explanation.c */

#endif
