/* Which elements of an output still hold what it was filled with. */
#ifndef TS_RUNNER_POOL_POISON_H
#define TS_RUNNER_POOL_POISON_H

#include "core/tensor.h"

bool ts_bytes_are(const void *bytes, size_t size, int value);

/* Whether an element of a dense output is all TS_POISON. Given `second`, the same element of
 * that must also be all TS_OTHER_POISON. */
bool ts_holds_poison(const ts_tensor *output, const ts_tensor *second);

/* A bit for each element of a dense output, which is all that a sampled case keeps of the whole.
 * NULL, at no cost in memory, if no element has this byte throughout. */
const uint64_t *ts_poison_map(const ts_tensor *output, int poison, ts_arena *arena);

/* Whether two maps of this many elements have one in common. */
bool ts_poison_maps_meet(const uint64_t *first, const uint64_t *second, int64_t elements);

#endif
