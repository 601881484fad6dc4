/* memcpy, memset and memcmp for a tensor of any size. A large one borrows the cores of idle jobs,
 * which then share its page faults too. */
#ifndef TS_CORE_BULK_H
#define TS_CORE_BULK_H

#include "core/memory.h"

void ts_bulk_copy(void *to, const void *from, size_t size);
void ts_bulk_set(void *to, int byte, size_t size);
bool ts_bulk_equal(const void *a, const void *b, size_t size);

#endif
