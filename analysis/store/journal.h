/* The journal of a run, RUN.journal: its manifest and its batches of records, in the order that
 * they arrived. While it holds a manifest it is the truth, and run.h5 may be older. A finished
 * export deletes it. */
#ifndef TS_ANALYSIS_STORE_JOURNAL_H
#define TS_ANALYSIS_STORE_JOURNAL_H

#include "analysis/store/store.h"

/* Cases first .. first + count - 1 of a suite. It starts each batch, before the packed records. */
typedef struct ts_span {
    int32_t suite;
    int32_t origin;
    int64_t first;
    int64_t count;
} ts_span;

typedef struct ts_journal ts_journal;

const char *ts_journal_path(const char *run_path, ts_arena *arena);

/* Opens the journal of the run at `run_path` to read, as it stands now. NULL on failure. */
ts_journal *ts_journal_open(const char *run_path, ts_error *error);

/* Opens or creates it as the run's only writer, waiting up to `patience` seconds for the last. */
ts_journal *ts_journal_lock(const char *run_path, double patience, ts_error *error);

/* The latest manifest. NULL when there is none, and then run.h5 is the truth, if it exists. */
const ts_manifest *ts_journal_manifest(const ts_journal *journal);

/* Bytes in the middle of the file that were damaged. Their cases count as not yet run. */
int64_t ts_journal_damage(const ts_journal *journal);

/* True where the file system has no locks. */
bool ts_journal_is_unlocked(const ts_journal *journal);

/* A later manifest has the same suites, with as many cases or more. It only adds origins and code,
 * and in a run of pytest assertions and devices. */
bool ts_journal_put_manifest(ts_journal *journal, const ts_manifest *manifest, ts_error *error);

/* A ts_span and its records. They count once a manifest covers them, before or after. This one
 * only says how to read them. */
bool ts_journal_put_batch(ts_journal *journal, const ts_manifest *manifest, const void *batch,
                          size_t size, ts_error *error);

/* Forgets every frame of a journal that has no manifest. */
void ts_journal_clear(ts_journal *journal);

/* Empties the file, whatever it holds. */
bool ts_journal_discard(ts_journal *journal, ts_error *error);

bool ts_journal_sync(ts_journal *journal, ts_error *error);

/* Pushes each ts_span that the journal holds, in order, with neighbours joined. */
void ts_journal_spans(ts_journal *journal, ts_buffer *spans);

/* Visits each case once, in order. Of several copies, the one with the most findings counts, or
 * else the one that was written first. */
bool ts_journal_walk(ts_journal *journal, ts_record_visitor visit, void *context, ts_error *error);

/* The cases of the last walk whose copies differed in their inputs, outputs or verdicts. */
int64_t ts_journal_conflicts(const ts_journal *journal);

/* Deletes the file. The lock lasts until the journal is closed. */
void ts_journal_remove(ts_journal *journal);
void ts_journal_close(ts_journal *journal);

#endif
