/* Lends the cores of idle jobs to a large case. A loop that is shared out must give the same bits
 * however it is cut, since the cut depends on who is idle. */
#ifndef TS_CORE_PARALLEL_H
#define TS_CORE_PARALLEL_H

#include "core/memory.h"

/* Says that this many more cores are idle or, if negative, fewer. There are none at first. */
void ts_cores_spare(int change);

/* Does items first .. end - 1. It keeps nothing in the arena. */
typedef void ts_items_fn(const void *context, int64_t first, int64_t end, ts_arena *arena);

/* Does items 0 .. count - 1, each of which costs about as much as passing over `cost` elements. */
void ts_share_out(int64_t count, int64_t cost, ts_items_fn *items, const void *context,
                  ts_arena *arena);

#endif
