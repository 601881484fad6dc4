/* Runs a share of a sweep's cases again on a second rank, to expose a faulty card or a kernel that
 * does not repeat itself. Those cases wait here, and reach the journal once they are compared. */
#ifndef TS_SWEEP_CROSS_CHECK_H
#define TS_SWEEP_CROSS_CHECK_H

#include "sweep/batch.h"

/* On rank 0. Set the first three fields, and zero the rest. */
typedef struct ts_repeats {
    const ts_manifest *manifest;
    double share;
    bool alone; /* there is no second rank, so any job will do */
    double due; /* cases that should have been held back, and have not */
    ts_buffer held;
} ts_repeats;

/* May hold back the first cases of a batch from `rank`. The rest, which may have no cases, stays
 * where *batch and *size then say. */
void ts_repeats_hold(ts_repeats *repeats, int rank, double seconds, char **batch, size_t *size);

/* Appends a held batch that this job can repeat, if there is one. */
bool ts_repeats_assign(ts_repeats *repeats, int rank, int job, ts_buffer *item);

/* Forgets the batch that this job has repeated. False if it was given up in the meantime. */
bool ts_repeats_settle(ts_repeats *repeats, int job);

/* Journals, as they are, the batches whose repeat is long overdue, or else all of them. */
bool ts_repeats_release(ts_repeats *repeats, bool all, ts_journal *journal, ts_error *error);

void ts_repeats_free(ts_repeats *repeats);

/* On a job: computes a held batch again, and appends it with its results marked. `here` names this
 * host and device in the message of a result that differs. */
bool ts_repeat_batch(const ts_batch_context *batch_context, const char *here, const char *batch,
                     size_t size, ts_buffer *marked, ts_error *error);

#endif
