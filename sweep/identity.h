/* Whether results that are already stored are of the code that would run now. A sweep and a search
 * both ask before they go on, and again whenever a worker loads more code. */
#ifndef TS_SWEEP_IDENTITY_H
#define TS_SWEEP_IDENTITY_H

#include "sweep/startup.h"

/* On rank 0. Sets `changes` to what differs from the earlier code, in words, or else to NULL. Code
 * that only a call would load is looked up too, since a finished run makes no call. */
bool ts_find_code_changes(ts_startup *startup, const ts_code_list *earlier, ts_arena *arena,
                          const char **changes, ts_error *error);

/* For results that were stored with no list of their code: the loaded files that are newer than
 * `stored_at`, in seconds since 1970, or NULL. */
const char *ts_code_newer_than(const ts_startup *startup, double stored_at, ts_arena *arena);

/* Fails if code that a worker has just loaded is not what the results so far are of. */
bool ts_check_code_unchanged(const ts_code_list *known, const ts_code_list *loaded,
                             ts_error *error);

/* Refuses to go on from earlier results, and gives the command that starts afresh. */
bool ts_fail_stale(const char *why, const char *afresh, ts_error *error);

#endif
