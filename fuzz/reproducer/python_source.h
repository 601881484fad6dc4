/* Copies definitions out of the project's Python files. A finding's script thereby makes a call
 * with the very code that the worker used, and still needs nothing of tolsweep.
 *
 * The files must be formatted, so that only a top-level statement starts in the first column. Those
 * that one script draws on share one namespace, and their relative imports are dropped. */
#ifndef TS_FUZZ_REPRODUCER_PYTHON_SOURCE_H
#define TS_FUZZ_REPRODUCER_PYTHON_SOURCE_H

#include "core/memory.h"

typedef struct ts_python_file {
    const char *name; /* without its folder and its ending */
    const unsigned char *text;
} ts_python_file;

/* The build makes this table, which ends in a row with no name. */
extern const ts_python_file ts_python_files[];

/* In both functions, `files` has names from that table, with spaces between them. */
bool ts_python_defines(const char *files, const char *name, ts_arena *arena);

/* Appends the imports and definitions that `code` names, with all that those name in turn. Strings
 * and comments name nothing. An import that `text` has already is not repeated. */
void ts_python_excerpt(const char *files, const char *code, ts_arena *arena, ts_buffer *text);

#endif
