/* Counter-based random numbers (Philox 4x32-10). A value depends only on the seed, the stream and
 * its position, so any rank can draw any case, and every host draws the same one. */
#ifndef TS_CORE_RANDOM_H
#define TS_CORE_RANDOM_H

#include "core/base.h"

/* A sequence, for choices. Tensors are filled in bulk by ts_random_words. */
typedef struct ts_random {
    uint64_t seed;
    uint64_t stream;
    uint64_t drawn;
    uint64_t spare;
} ts_random;

ts_random ts_random_start(uint64_t seed, uint64_t stream);
uint64_t ts_random_bits(ts_random *random);
int64_t ts_random_between(ts_random *random, int64_t low, int64_t high); /* inclusive */
double ts_random_unit(ts_random *random);                                /* in [0, 1) */
bool ts_random_chance(ts_random *random, double probability);

enum {
    TS_RANDOM_GROUP = 64 /* words that are made together: 16 Philox blocks, side by side */
};

/* Groups first .. first + count - 1 of a stream. */
void ts_random_words(uint64_t seed, uint64_t stream, int64_t first, int64_t count, uint32_t *words);

#endif
