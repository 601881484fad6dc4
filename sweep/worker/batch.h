/* Runs the calls that the judge has laid out in the shared region. */
#ifndef TS_SWEEP_WORKER_BATCH_H
#define TS_SWEEP_WORKER_BATCH_H

#include "kernels/provider.h"
#include "sweep/worker/protocol.h"

/* An open kernel, with the names that its calls carry. */
typedef struct ts_slot {
    ts_open_request names;
    ts_kernel kernel;
} ts_slot;

void ts_batch_run(const ts_slot *slot, const ts_request *request, char *region, ts_arena *scratch);

#endif
