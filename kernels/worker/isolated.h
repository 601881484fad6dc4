/* Calls a kernel with each tensor in guarded memory of its own, so that nothing that it writes can
 * reach another call of the batch, or another tensor of the same call. */
#ifndef TS_KERNELS_WORKER_ISOLATED_H
#define TS_KERNELS_WORKER_ISOLATED_H

#include "core/memory.h"
#include "kernels/worker/protocol.h"
#include "kernels/worker/strays.h"

/* Where one tensor of a call is while the kernel runs. */
typedef struct ts_moved {
    char *shared;  /* in the region */
    char *guarded; /* or NULL, if it is absent or had to stay there */
    size_t size;
} ts_moved;

/* Points `tensors`, the call's inputs and then its outputs, at guarded memory that has their
 * contents. `moved` has room for as many. */
void ts_isolate(const ts_wire_call *wire, ts_tensor *tensors, int inputs, int outputs,
                ts_moved *moved);

/* Puts the contents back in the region, and tells where else the call wrote. */
ts_strays ts_end_isolation(const ts_moved *moved, int count);

/* Guarded and poisoned scratch, which lasts until then. */
void *ts_isolated_scratch(size_t size, ts_arena *fallback);

#endif
