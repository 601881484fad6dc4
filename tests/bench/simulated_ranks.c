/* Linked into a copy of the command, this lets one machine load rank 0 as a cluster would. Each job
 * computes one case, and from then on only sleeps and reports copies of it. The schedule, the
 * messages and the journal are the real ones. coordinator.py runs it.
 *
 * $SIMULATED_SECONDS is the time of one case. */
#include "core/system.h"
#include "sweep/batch.h"
#include "sweep/run_writer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Sleeping for each case would spend the machine on waking a thousand threads. */
#define NAP_SECONDS 0.1

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
__typeof__(ts_compute_batch) __real_ts_compute_batch, __wrap_ts_compute_batch;
__typeof__(ts_output_begin) __real_ts_output_begin, __wrap_ts_output_begin;
__typeof__(ts_output_export) __real_ts_output_export, __wrap_ts_output_export;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ts_buffer record;
static clock_t began;

bool __wrap_ts_compute_batch(const ts_batch_context *batch_context, ts_span *span,
                             ts_buffer *records, int64_t *findings, ts_error *error) {
    ts_span one = {span->suite, 0, span->first, 1};
    pthread_mutex_lock(&lock);
    bool fine =
        record.size > 0 || __real_ts_compute_batch(batch_context, &one, &record, findings, error);
    pthread_mutex_unlock(&lock);

    const char *setting = getenv("SIMULATED_SECONDS");
    double seconds = setting ? strtod(setting, NULL) : 0.02;
    int64_t count = ts_min(span->count, 1 + (int64_t)(NAP_SECONDS / seconds));
    ts_sleep((double)count * seconds);
    for (int64_t i = 0; i < count; i++) {
        ts_buffer_append(records, record.data, record.size);
    }
    span->first += count;
    span->count -= count;
    return fine;
}

bool __wrap_ts_output_begin(ts_output *output, ts_error *error) {
    began = clock();
    return __real_ts_output_begin(output, error);
}

bool __wrap_ts_output_export(ts_output *output, ts_totals *totals, ts_error *error) {
    fprintf(stderr, "CPU seconds on rank 0: %f\n", (double)(clock() - began) / CLOCKS_PER_SEC);
    return __real_ts_output_export(output, totals, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */
