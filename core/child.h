/* What every process that runs a user's code is started with. */
#ifndef TS_CORE_CHILD_H
#define TS_CORE_CHILD_H

#include "core/memory.h"

/* The one that TOLSWEEP_PYTHON names, or else python3. */
const char *ts_python_interpreter(ts_arena *arena);

/* Our own, without a launcher's variables, and with one thread unless the user asks for more. */
char **ts_child_environment(ts_arena *arena);

#endif
