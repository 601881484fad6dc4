#include "core/hash.h"

#include "core/simd.h"

/* Inlined, so that the worker needs no shared library. The analyser gets only the declarations. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t ts_hash(const void *data, size_t size, uint64_t seed) {
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        return (ts_simd_path == TS_SIMD_AVX512 ? ts_hash_avx512 : ts_hash_avx2)(data, size, seed);
    }
    return XXH3_64bits_withSeed(data, size, seed);
}
