/* search.journal: what a search is of. It holds the config, the device and the kernels' code, and
 * its lock keeps a second search out of the folder. */
#ifndef TS_FUZZ_SEARCH_JOURNAL_H
#define TS_FUZZ_SEARCH_JOURNAL_H

#include "core/framed_log.h"
#include "sweep/startup.h"

typedef struct ts_search_journal {
    ts_framed_log frames;
    bool has_search;
    ts_code_list code;
    ts_arena arena;
} ts_search_journal;

/* Takes the lock. Sets `difference` to how an earlier search differs from this one, or to NULL. */
bool ts_search_journal_open(ts_search_journal *journal, const char *path, ts_startup *startup,
                            const char **difference, ts_error *error);

/* Forgets any earlier search, and records this one. */
bool ts_search_journal_start(ts_search_journal *journal, const ts_startup *startup,
                             ts_error *error);

/* Records more code. It fails if that is not what the search so far is of. */
bool ts_search_journal_add_code(ts_search_journal *journal, const ts_code_list *code,
                                ts_error *error);

/* Even if opening failed, or was never tried and `frames.fd` is -1. */
void ts_search_journal_close(ts_search_journal *journal);

#endif
