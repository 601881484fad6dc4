/* A job's part of a sweep: turns a span of a suite's indices into packed records. */
#ifndef TS_SWEEP_COMPUTE_H
#define TS_SWEEP_COMPUTE_H

#include "analysis/journal.h"
#include "sweep/config/config.h"
#include "sweep/pool/pool.h"

typedef struct ts_computer {
    const ts_config *config;
    const ts_manifest *manifest;
    ts_pool *pool;
    ts_arena *arena; /* cleared for each batch */
} ts_computer;

/* Computes one batch from the start of the span, appends its records, and takes it off the span.
 * Adds the cases that hold a finding to `findings`. */
bool ts_compute_batch(const ts_computer *computer, ts_span *span, ts_buffer *records,
                      int64_t *findings, ts_error *error);

#endif
