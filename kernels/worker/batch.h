/* Runs the calls that the judge has laid out in the shared region. */
#ifndef TS_KERNELS_WORKER_BATCH_H
#define TS_KERNELS_WORKER_BATCH_H

#include "kernels/provider.h"
#include "kernels/worker/protocol.h"

/* An open kernel, with the names that its calls carry. */
typedef struct ts_slot {
    ts_open_request names;
    ts_kernel kernel;
} ts_slot;

/* Makes the device ready for kernels: for TS_CUDA, takes this local rank's card. */
bool ts_batch_prepare(ts_device device, int local_rank, ts_error *error);

/* Fills in the facts about the card, if facts->device is one. */
void ts_batch_describe_card(ts_kernel_facts *facts);

/* After a CUDA error it does not return: the process ends, and ts_progress says why. */
void ts_batch_run(const ts_slot *slot, const ts_request *request, char *region, ts_arena *scratch);

/* Call it before unmapping the region, which a card may have pinned. */
void ts_batch_release_region(void);

#endif
