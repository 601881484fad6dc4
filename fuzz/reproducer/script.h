/* A finding's standalone script: Python that builds the inputs, calls the kernel, and fails for as
 * long as the fault is there. It needs nothing of tolsweep. */
#ifndef TS_FUZZ_REPRODUCER_SCRIPT_H
#define TS_FUZZ_REPRODUCER_SCRIPT_H

#include "fuzz/search/finding_text.h"

typedef struct ts_script_request {
    const ts_search_state *search_state;
    const ts_finding *finding;
    const ts_instance *instance;
    const char *case_file; /* beside the script, for inputs that are too long to spell out */
    const char *version;   /* of the kernel's library, or "" */
    ts_device device;
} ts_script_request;

const char *ts_script_text(const ts_script_request *request, ts_arena *arena);

#endif
