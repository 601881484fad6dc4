/* Where a tensor's elements lie in the memory that a kernel sees. A layout is a rule that fits any
 * shape; a placement is what the rule gives for one. */
#ifndef TS_CASES_LAYOUT_H
#define TS_CASES_LAYOUT_H

#include "core/tensor.h"

typedef enum ts_layout_kind {
    TS_DENSE,
    TS_CHANNELS_LAST, /* axis 1 varies fastest; dense below rank 3 */
    TS_PERMUTED,      /* `amount` numbers an order of the axes, and 0 reverses them */
    TS_STEPPED,       /* every `amount`-th element */
    TS_PADDED,        /* `amount` unused elements after each row */
    TS_BROADCAST,     /* a stride of 0 on each axis whose bit is in `amount` */
    TS_UNIT_STRIDE,   /* the stride `amount` on each axis of length 1 */
    TS_AS_CAPTURED,   /* the strides in the case's capture; dense to ts_layout_place */
    TS_LAYOUT_KIND_COUNT
} ts_layout_kind;

typedef struct ts_layout {
    ts_layout_kind kind;
    int amount;
    int offset; /* elements past a 64-byte boundary */
} ts_layout;

typedef struct ts_placement {
    bool strided; /* false means dense, and then `strides` is not read */
    int64_t offset;
    int64_t strides[TS_MAX_RANK];
} ts_placement;

/* "dense", "channels_last", "stepped:2", "dense+1", "padded:3+1" */
bool ts_layout_parse(const char *text, ts_layout *layout, ts_error *error);
void ts_layout_print(const ts_layout *layout, ts_buffer *text);

void ts_layout_place(const ts_layout *layout, const ts_tensor *tensor, ts_placement *placement);

/* The tensor with the placement's strides. Its data pointer is unchanged. */
ts_tensor ts_placed(const ts_tensor *tensor, const ts_placement *placement);

/* Makes a dense tensor repeat its first entry along each axis that is placed with a stride of 0. */
void ts_repeat_broadcast_axes(const ts_tensor *tensor, const ts_placement *placement,
                              ts_arena *arena);

#endif
