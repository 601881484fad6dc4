/* Which elements of a large output still hold what it was filled with. A sampled case keeps only
 * this map of the whole, at a bit for each element, and not the output itself. */
#ifndef TS_RUNNER_POOL_POISON_H
#define TS_RUNNER_POOL_POISON_H

#include "core/tensor.h"

/* For a dense output. NULL, at no cost in memory, if no element has this byte throughout. */
const uint64_t *ts_poison_map(const ts_tensor *output, int poison, ts_arena *arena);

/* Whether two maps of this many elements have one in common. */
bool ts_poison_maps_meet(const uint64_t *first, const uint64_t *second, int64_t elements);

#endif
