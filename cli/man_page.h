/* Prints tolsweep(1) from the commands' own tables. The build runs it as `tolsweep --man-page`. */
#ifndef TS_CLI_MAN_PAGE_H
#define TS_CLI_MAN_PAGE_H

#include "cli/command.h"

/* The list ends in NULL. */
void ts_print_man_page(const char *purpose, const ts_command *const *commands);

#endif
