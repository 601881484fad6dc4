/* A script while it is being written. Private to script*.c. */
#ifndef TS_FUZZ_SCRIPT_PARTS_H
#define TS_FUZZ_SCRIPT_PARTS_H

#include "fuzz/python_text.h"
#include "fuzz/script.h"

typedef struct ts_script {
    const ts_script_order *order;
    const ts_problem *problem;
    const ts_sighting *seen;
    const char *kernel; /* with an absolute path */
    ts_arena *arena;
    ts_python python;
    ts_buffer imports, setup, call;
    /* A custom op's operands may have any names, so only built-in ones become bare variables. */
    bool has_variables;
} ts_script;

/* Starts a variable, or an entry of a dict. */
void ts_script_entry(ts_script *w, const char *name);

/* Adds the inputs and the options to the setup. */
void ts_script_arguments(ts_script *w);

/* The name of the output that shows the fault. */
const char *ts_script_output(const ts_script *w);

void ts_script_indent(const char *lines, ts_buffer *text);

/* Each writes the setup, and a call that leaves that output in `result`. One that returns false has
 * written nothing. */
bool ts_script_torch(ts_script *w);
void ts_script_callable(ts_script *w, const char *source, const char *name);
void ts_script_plugin(ts_script *w, const char *path, const char *name);
bool ts_script_onednn(ts_script *w);

#endif
