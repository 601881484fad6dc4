/* One 64-bit hash (XXH3), for checksums and for telling tensors apart. Stored runs hold its values.
 */
#ifndef TS_CORE_HASH_H
#define TS_CORE_HASH_H

#include "core/base.h"

/* Pass one hash as the next one's seed to cover several pieces. */
uint64_t ts_hash(const void *data, size_t size, uint64_t seed);

/* For a card, which takes in the leading blocks of a long input with a seed of 0 by itself. */
enum {
    TS_HASH_LANES = 8,
    TS_HASH_STRIPES = 16, /* in a block; a stripe has a word for each lane */
    TS_HASH_BLOCK = 8 * TS_HASH_LANES * TS_HASH_STRIPES
};

typedef struct ts_hash_constants {
    uint64_t start[TS_HASH_LANES];
    uint64_t secret[TS_HASH_STRIPES + TS_HASH_LANES];
    uint64_t multiplier;
} ts_hash_constants;

ts_hash_constants ts_hash_begin(void);

/* Ends that hash, from the lanes after `done` bytes. Unless that is 0, over a block must be left.
 */
uint64_t ts_hash_end(const uint64_t *lanes, size_t done, const void *rest, size_t size);

/* The same value as ts_hash. Private to hash.c. */
uint64_t ts_hash_avx2(const void *data, size_t size, uint64_t seed);
uint64_t ts_hash_avx512(const void *data, size_t size, uint64_t seed);

#endif
