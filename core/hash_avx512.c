/* xxHash chooses its vector code as it is compiled, so the build gives this file AVX-512. */
#include "core/hash.h"

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t ts_hash_avx512(const void *data, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(data, size, seed);
}
