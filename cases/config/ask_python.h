/* Runs one of the package's scripts once, in the user's interpreter. */
#ifndef TS_CASES_CONFIG_ASK_PYTHON_H
#define TS_CASES_CONFIG_ASK_PYTHON_H

#include "core/error.h"
#include "core/json.h"

/* The script gets the request as its argument, and writes JSON to descriptor 3. An answer with an
 * "error" is a failure. The caller frees the answer, even then. */
bool ts_ask_python(const char *script, const char *folder, const char *request, json_t **answer,
                   ts_error *error);

#endif
