/* Hashing memory, and comparing it. */
#ifndef TS_RUNNER_DEVICE_MODULE_BYTES_CUH
#define TS_RUNNER_DEVICE_MODULE_BYTES_CUH

#include "runner/device/module/arrays.cuh"

/* XXH3 adds to each lane a sum that depends on one block alone, so those are made side by side. A
 * stripe gives a lane the product of its keyed word's halves, and its neighbour's plain word. */
TS_DEVICE void hash_blocks_item(const ts_card_hashing *p, int64_t item) {
    int lane = (int)(item % TS_HASH_LANES);
    const uint64_t *words = p->words + (item - lane) * TS_HASH_STRIPES;
    uint64_t sum = 0;
    for (int stripe = 0; stripe < TS_HASH_STRIPES; stripe++, words += TS_HASH_LANES) {
        uint64_t keyed = words[lane] ^ p->constants.secret[stripe + lane];
        sum += (keyed & UINT32_MAX) * (keyed >> 32) + words[lane ^ 1];
    }
    p->parts[item] = sum;
}

/* After each block it scrambles the lane. */
TS_DEVICE void hash_lanes_item(const ts_card_hashing *p, int64_t lane) {
    uint64_t state = p->constants.start[lane];
    uint64_t key = p->constants.secret[TS_HASH_STRIPES + lane];
#pragma unroll 16
    for (int64_t block = 0; block < p->blocks; block++) {
        state += p->parts[block * TS_HASH_LANES + lane];
        state = (state ^ state >> 47 ^ key) * p->constants.multiplier;
    }
    p->lanes[lane] = state;
}

TS_DEVICE void compare_item(const ts_card_compare *p, int64_t word) {
    uint64_t changes = p->found[word] ^ p->expected[word];
    for (int64_t at = 8 * word; changes != 0; at++, changes >>= 8) {
        bool may_change = (changes & 0xff) == 0;
        for (int i = 0; i < p->range_count; i++) {
            may_change |= at >= p->starts[i] && at < p->ends[i];
        }
        if (!may_change) {
            atomicOr(p->differs, 1U);
        }
    }
}

#endif
