/* `sweep --dry-run`: sample cases, and what the sweep would cost. */
#ifndef TS_CLI_DRY_RUN_H
#define TS_CLI_DRY_RUN_H

#include "cli/command.h"
#include "sweep/startup.h"

/* For rank 0. */
bool ts_print_dry_run(ts_startup *startup, const ts_args *args, ts_arena *arena, ts_error *error);

#endif
