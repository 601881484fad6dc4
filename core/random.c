#include "core/random.h"

#include "core/simd.h"

#include <Random123/philox.h>

static inline philox4x32_ctr_t block_at(uint64_t seed, uint64_t stream, uint64_t position) {
    philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    philox4x32_ctr_t counter = {{(uint32_t)position, (uint32_t)(position >> 32), (uint32_t)stream,
                                 (uint32_t)(stream >> 32)}};
    return philox4x32_R(10, counter, key);
}

ts_random ts_random_start(uint64_t seed, uint64_t stream) {
    return (ts_random){.seed = seed, .stream = stream};
}

uint64_t ts_random_bits(ts_random *random) {
    uint64_t position = random->drawn++;
    if (position % 2 == 1) {
        return random->spare;
    }
    philox4x32_ctr_t block = block_at(random->seed, random->stream, position / 2);
    random->spare = (uint64_t)block.v[3] << 32 | block.v[2];
    return (uint64_t)block.v[1] << 32 | block.v[0];
}

int64_t ts_random_between(ts_random *random, int64_t low, int64_t high) {
    /* The remainder's bias is below width / 2^64: far under anything a sweep can measure. */
    uint64_t width = (uint64_t)high - (uint64_t)low + 1;
    uint64_t bits = ts_random_bits(random);
    return (int64_t)((uint64_t)low + (width == 0 ? bits : bits % width));
}

double ts_random_unit(ts_random *random) {
    return (double)(ts_random_bits(random) >> 11) * 0x1p-53;
}

bool ts_random_chance(ts_random *random, double probability) {
    return ts_random_unit(random) < probability;
}

static inline void make_groups(uint64_t seed, uint64_t stream, int64_t first, int64_t count,
                               uint32_t *restrict words) {
    enum {
        BLOCKS = TS_RANDOM_GROUP / 4
    };
    for (int64_t group = 0; group < count; group++, words += TS_RANDOM_GROUP) {
        uint64_t start = (uint64_t)(first + group) * BLOCKS;
        for (uint32_t i = 0; i < BLOCKS; i++) {
            philox4x32_ctr_t block = block_at(seed, stream, start | i);
            for (uint32_t part = 0; part < 4; part++) {
                words[part * BLOCKS + i] = block.v[part];
            }
        }
    }
}

TS_VECTORISED(make_words, make_groups,
              (uint64_t seed, uint64_t stream, int64_t first, int64_t count, uint32_t *words),
              (seed, stream, first, count, words))

void ts_random_words(uint64_t seed, uint64_t stream, int64_t first, int64_t count,
                     uint32_t *words) {
    make_words(seed, stream, first, count, words);
}
