/* Host memory for the tensors of an outside kernel: its operands, its scratch, and what a Python
 * kernel's library allocates. Each block lies between guards, alone in a range of reserved.h, and
 * its bookkeeping is elsewhere. So an overrun reaches neither another tensor nor the heap.
 *
 * Any thread may take and free blocks. A block may outlive its call. */
#ifndef TS_KERNELS_WORKER_GUARDED_H
#define TS_KERNELS_WORKER_GUARDED_H

#include "kernels/worker/strays.h"

/* What a block is for. */
typedef struct ts_block_use {
    const char *name; /* of an operand, or NULL for the kernel's own memory */
    unsigned outputs; /* a bit for each output that a write in its guards counts against */
    bool is_read_only;
    bool is_f16;
} ts_block_use;

/* Starts a call, in which new memory of the kernel's own is filled with `poison`. */
void ts_guarded_begin(int poison);

/* Checks every block that is still taken, and tells what was found since it was last called. */
ts_strays ts_guarded_check(void);

/* Poisoned memory of the kernel's own, aligned to 64 bytes. These three give NULL when there is no
 * room, and the caller then makes do with ordinary memory. */
void *ts_guarded_allocate(size_t size);

/* A copy of the bytes, with their alignment. */
void *ts_guarded_copy(const void *bytes, size_t size, const ts_block_use *use);

/* The bytes of the shared region from `offset`, on pages that they have to themselves. */
void *ts_guarded_map(size_t offset, size_t size, const ts_block_use *use);

/* The size that a block was taken with. */
size_t ts_guarded_size(const void *data);

/* Checks a block and frees it. False, with nothing done, if the memory is not a block. */
bool ts_guarded_free(void *data);

#endif
