/* Whether results that are already stored are of the code that would run now. A sweep and a search
 * both ask before they go on, and again whenever a worker loads more code. */
#ifndef TS_SWEEP_IDENTITY_H
#define TS_SWEEP_IDENTITY_H

#include "sweep/startup.h"

/* On rank 0. Sets `changes` to what differs from the earlier code, in words, or else to NULL. Code
 * that only a call would load is looked up too, since a finished run makes no call. */
bool ts_find_code_changes(ts_startup *startup, const ts_code_list *earlier, ts_arena *arena,
                          const char **changes, ts_error *error);

/* For results that were stored with no list of their code: describes a loaded file that the list
 * still lacks and that is newer than those results, or returns NULL. `folder` is the config's. */
const char *ts_code_newer_than_results(const ts_manifest *earlier, const ts_code_list *loaded,
                                       const char *folder, ts_arena *arena);

/* Fails if code that a worker has just loaded is not what the results so far are of. */
bool ts_check_code_unchanged(const ts_code_list *known, const ts_code_list *loaded,
                             ts_error *error);

/* Refuses to go on from earlier results, and gives the command that starts afresh. */
bool ts_fail_stale(const char *why, const char *afresh, ts_error *error);

#endif
