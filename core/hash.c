#include "core/hash.h"

#include "core/simd.h"

#include <string.h>

/* Inlined, so that the worker needs no shared library. The analyser gets only the declarations. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

uint64_t ts_hash(const void *data, size_t size, uint64_t seed) {
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        return (ts_simd_path == TS_SIMD_AVX512 ? ts_hash_avx512 : ts_hash_avx2)(data, size, seed);
    }
    return XXH3_64bits_withSeed(data, size, seed);
}

ts_hash_constants ts_hash_begin(void) {
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    ts_hash_constants constants = {.multiplier = 0x9E3779B1U};
    memcpy(constants.start, state.acc, sizeof constants.start);
    memcpy(constants.secret, state.extSecret, sizeof constants.secret);
    return constants;
}

uint64_t ts_hash_end(const uint64_t *lanes, size_t done, const void *rest, size_t size) {
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    memcpy(state.acc, lanes, sizeof state.acc);
    state.totalLen = done;
    XXH3_64bits_update(&state, rest, size);
    return XXH3_64bits_digest(&state);
}
