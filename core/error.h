/* The one way to fail: a function returns false (or NULL) and describes the failure in the
 * caller's ts_error. Only cli/ prints it. */
#ifndef TS_CORE_ERROR_H
#define TS_CORE_ERROR_H

#include "core/base.h"

/* Whose fault a failure is. It decides the wording and the exit status. */
typedef enum ts_fault {
    TS_BAD_INPUT = 1, /* the user can fix it: a config, a flag, a file */
    TS_SYSTEM,        /* the machine refused: a full disk, no driver, a lost process */
    TS_TOO_LITTLE,    /* nothing is wrong, but the data cannot support an answer */
    TS_INTERNAL       /* a bug in tolsweep */
} ts_fault;

typedef struct ts_error {
    ts_fault fault;
    char message[2048];
} ts_error;

void ts_error_set(ts_error *error, ts_fault fault, const char *format, ...) TS_PRINTF(3, 4);

/* As ts_error_set, followed by ": " and the text of errno. */
void ts_error_set_errno(ts_error *error, ts_fault fault, const char *format, ...) TS_PRINTF(3, 4);

/* Puts a place, and ": ", before the message of a failure that is on its way up. */
void ts_error_prefix(ts_error *error, const char *format, ...) TS_PRINTF(2, 3);

/* The same three as expressions that are visibly false, for `return ts_fail(error, ...);`. */
#define ts_fail(...) (ts_error_set(__VA_ARGS__), false)
#define ts_fail_errno(...) (ts_error_set_errno(__VA_ARGS__), false)
#define ts_fail_in(...) (ts_error_prefix(__VA_ARGS__), false)

#endif
