/* A script while it is being written. Private to script*.c. */
#ifndef TS_FUZZ_REPRODUCER_SCRIPT_PARTS_H
#define TS_FUZZ_REPRODUCER_SCRIPT_PARTS_H

#include "fuzz/reproducer/python_text.h"
#include "fuzz/reproducer/script.h"

typedef struct ts_script {
    const ts_script_request *request;
    const ts_problem *problem;
    const ts_failure *seen;
    const char *kernel; /* with an absolute path */
    ts_arena *arena;
    ts_python python;
    const char *files; /* what it may copy from, besides its arrays' helpers: see python_source.h */
    /* The setup runs once. The call runs many times for a failure that comes and goes. */
    ts_buffer setup, call;
    const char *made; /* an expression for the tensors that the kernel writes to, or NULL */
} ts_script;

/* Starts an entry of a dict. */
void ts_script_entry(ts_script *w, const char *name);

/* Adds the dict `arguments` to the call: the inputs, and the options but for `omitted`. */
void ts_script_arguments(ts_script *w, const char *omitted);

/* Adds to the setup what a worker does before it loads a user's kernel. */
void ts_script_enter_folder(ts_script *w);

/* The function that has the op's name in `files`, or NULL. */
const char *ts_script_function(const ts_script *w, const char *files);

/* Each writes the setup, and a call that leaves the dict `outputs`. One that returns false has
 * written nothing. */
bool ts_script_torch(ts_script *w);
void ts_script_callable(ts_script *w, const char *source, const char *name);
void ts_script_plugin(ts_script *w, const char *path, const char *name);
bool ts_script_onednn(ts_script *w);

#endif
