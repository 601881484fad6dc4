/* A job's part of a sweep: turns a span of a suite's indices into packed records. */
#ifndef TS_SWEEP_BATCH_H
#define TS_SWEEP_BATCH_H

#include "analysis/store/journal.h"
#include "cases/config/config.h"
#include "runner/pool/pool.h"

typedef struct ts_batch_context {
    const ts_config *config;
    const ts_manifest *manifest;
    ts_pool *pool;
    ts_arena *arena; /* cleared for each batch */
} ts_batch_context;

/* Computes one batch from the start of the span, appends its records, and takes it off the span.
 * Adds the cases that hold a finding to `findings`. */
bool ts_compute_batch(const ts_batch_context *batch_context, ts_span *span, ts_buffer *records,
                      int64_t *findings, ts_error *error);

#endif
