/* A large reserve of address space, in which guarded tensors lie far apart. Only the ranges that
 * are open have memory. A kernel that touches any other page is given a page of NaN there and
 * carries on, so a write that leaps over a guard is seen, and harms nothing.
 *
 * The caller keeps two threads from being in these functions at once. */
#ifndef TS_KERNELS_WORKER_RESERVED_H
#define TS_KERNELS_WORKER_RESERVED_H

#include "core/base.h"

/* A closed range of whole pages, far from all the others, or NULL when there is no more room. */
char *ts_reserved_range(size_t size);

/* Any thread may ask at any time. */
bool ts_is_reserved(const void *address);

/* Opens pages over private memory or, unless `fd` is negative, over that file from `offset`. */
bool ts_reserved_open(char *start, size_t size, int fd, size_t offset);

/* Closes pages, and gives their memory back. */
void ts_reserved_close(char *start, size_t size);

/* Takes SIGSEGV, or takes it back from a library. A fault elsewhere goes to the earlier handler. */
void ts_reserved_watch(void);

/* Whether a closed page has been written since this was last asked. */
bool ts_reserved_was_written(void);

#endif
