/* What a worker has found of one call's writes outside its tensors. */
#ifndef TS_KERNELS_WORKER_STRAYS_H
#define TS_KERNELS_WORKER_STRAYS_H

#include "core/base.h"

#define TS_EVERY_OUTPUT (~0U)

typedef struct ts_strays {
    unsigned outputs; /* a bit for each output that they count against; 0 if there were none */
    char text[160];   /* about the first */
} ts_strays;

/* Notes a write at `offset` bytes from the start of a tensor. The kernel's own has no name. */
void ts_strays_note(ts_strays *strays, unsigned outputs, const char *name, size_t size,
                    ptrdiff_t offset);

/* Notes a write that is near no tensor. */
void ts_strays_note_far(ts_strays *strays);

#endif
