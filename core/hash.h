/* One 64-bit hash (XXH3), for checksums and for telling tensors apart. Stored runs hold its values.
 */
#ifndef TS_CORE_HASH_H
#define TS_CORE_HASH_H

#include "core/base.h"

/* Pass one hash as the next one's seed to cover several pieces. */
uint64_t ts_hash(const void *data, size_t size, uint64_t seed);

/* The same value. Private to hash.c. */
uint64_t ts_hash_avx2(const void *data, size_t size, uint64_t seed);
uint64_t ts_hash_avx512(const void *data, size_t size, uint64_t seed);

#endif
