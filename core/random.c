#include "core/random.h"

#include "core/simd.h"

#include <Random123/philox.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    ROUNDS = 10,
    ABREAST = 2,
    GROUP_BLOCKS = TS_RANDOM_GROUP / 4
};

static inline philox4x32_ctr_t block_at(uint64_t seed, uint64_t stream, uint64_t position) {
    philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    philox4x32_ctr_t counter = {{(uint32_t)position, (uint32_t)(position >> 32), (uint32_t)stream,
                                 (uint32_t)(stream >> 32)}};
    return philox4x32_R(ROUNDS, counter, key);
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

static void make_group(uint64_t seed, uint64_t stream, uint64_t start, uint32_t *words) {
    for (uint32_t i = 0; i < GROUP_BLOCKS; i++) {
        philox4x32_ctr_t block = block_at(seed, stream, start + i);
        for (uint32_t part = 0; part < 4; part++) {
            words[part * GROUP_BLOCKS + i] = block.v[part];
        }
    }
}

#if defined(__x86_64__)
/* Compilers do not vectorise Random123's widening products, so this is its round again, on four
 * blocks. Each word sits in the low half of a 64-bit lane, and the high halves are never read. */
typedef struct four_blocks {
    __m256i word[4];
} four_blocks;

TS_FOR_AVX2 static inline four_blocks philox_round(four_blocks in, __m256i key0, __m256i key1) {
    __m256i product0 = _mm256_mul_epu32(in.word[0], _mm256_set1_epi64x(PHILOX_M4x32_0));
    __m256i product1 = _mm256_mul_epu32(in.word[2], _mm256_set1_epi64x(PHILOX_M4x32_1));
    return (four_blocks){{_mm256_srli_epi64(product1, 32) ^ (in.word[1] ^ key0), product1,
                          _mm256_srli_epi64(product0, 32) ^ (in.word[3] ^ key1), product0}};
}

TS_FOR_AVX2 static void make_groups_avx2(uint64_t seed, uint64_t stream, uint64_t start,
                                         int64_t count, uint32_t *words) {
    __m256i keys[ROUNDS][2];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = _mm256_set1_epi32((int)((uint32_t)seed + round * PHILOX_W32_0));
        keys[round][1] = _mm256_set1_epi32((int)((uint32_t)(seed >> 32) + round * PHILOX_W32_1));
    }
    /* Eight blocks at a time: the even ones, and the odd ones. */
    for (int64_t half = 0; half < 2 * count; half++) {
        uint64_t position = start + 8 * (uint64_t)half;
        four_blocks even = {{_mm256_set1_epi64x((int64_t)position) + _mm256_set_epi64x(6, 4, 2, 0),
                             _mm256_set1_epi64x((int64_t)(position >> 32)),
                             _mm256_set1_epi64x((int64_t)stream),
                             _mm256_set1_epi64x((int64_t)(stream >> 32))}};
        four_blocks odd = even;
        odd.word[0] += _mm256_set1_epi64x(1);
        for (int round = 0; round < ROUNDS; round++) {
            even = philox_round(even, keys[round][0], keys[round][1]);
            odd = philox_round(odd, keys[round][0], keys[round][1]);
        }
        uint32_t *to = words + half / 2 * TS_RANDOM_GROUP + half % 2 * 8;
        for (int64_t part = 0; part < 4; part++) {
            __m256i both =
                _mm256_blend_epi32(even.word[part], _mm256_slli_epi64(odd.word[part], 32), 0xaa);
            _mm256_storeu_si256((__m256i_u *)(to + part * GROUP_BLOCKS), both);
        }
    }
}

/* The same on a whole group. The round's two XORs are one instruction. */
TS_FOR_AVX512 static inline void philox_round_avx512(__m512i word[4], const __m512i keys[2]) {
    __m512i product0 = _mm512_mul_epu32(word[0], _mm512_set1_epi64(PHILOX_M4x32_0));
    __m512i product1 = _mm512_mul_epu32(word[2], _mm512_set1_epi64(PHILOX_M4x32_1));
    word[0] = _mm512_ternarylogic_epi64(_mm512_srli_epi64(product1, 32), word[1], keys[0], 0x96);
    word[2] = _mm512_ternarylogic_epi64(_mm512_srli_epi64(product0, 32), word[3], keys[1], 0x96);
    word[1] = product1;
    word[3] = product0;
}

/* A round is one long chain, so it takes several groups side by side to keep the processor busy.
 * `groups` is a constant once this is inlined. */
TS_FOR_AVX512 static inline void make_abreast(int groups, __m512i keys[ROUNDS][2], uint64_t stream,
                                              uint64_t start, uint32_t *words) {
    const __m512i evens = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0);
    __m512i halves[2 * ABREAST][4]; /* each group's even blocks, and then its odd ones */
#pragma GCC unroll 8
    for (int half = 0; half < 2 * groups; half++) {
        uint64_t position = start + (uint64_t)(half / 2 * GROUP_BLOCKS + half % 2);
        halves[half][0] = _mm512_set1_epi64((int64_t)position) + evens;
        halves[half][1] = _mm512_set1_epi64((int64_t)(position >> 32));
        halves[half][2] = _mm512_set1_epi64((int64_t)stream);
        halves[half][3] = _mm512_set1_epi64((int64_t)(stream >> 32));
    }
#pragma GCC unroll 10
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 8
        for (int half = 0; half < 2 * groups; half++) {
            philox_round_avx512(halves[half], keys[round]);
        }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < 4L * groups; i++) {
        __m512i even = halves[i / 4 * 2][i % 4];
        __m512i odd = halves[i / 4 * 2 + 1][i % 4];
        _mm512_storeu_si512(words + i * GROUP_BLOCKS,
                            _mm512_mask_shuffle_epi32(even, 0xaaaa, odd, _MM_PERM_CCAA));
    }
}

TS_FOR_AVX512 static void make_groups_avx512(uint64_t seed, uint64_t stream, uint64_t start,
                                             int64_t count, uint32_t *words) {
    __m512i keys[ROUNDS][2];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = _mm512_set1_epi32((int)((uint32_t)seed + round * PHILOX_W32_0));
        keys[round][1] = _mm512_set1_epi32((int)((uint32_t)(seed >> 32) + round * PHILOX_W32_1));
    }
    int64_t group = 0;
    for (; group + ABREAST <= count; group += ABREAST) {
        make_abreast(ABREAST, keys, stream, start + GROUP_BLOCKS * (uint64_t)group,
                     words + group * TS_RANDOM_GROUP);
    }
    for (; group < count; group++) {
        make_abreast(1, keys, stream, start + GROUP_BLOCKS * (uint64_t)group,
                     words + group * TS_RANDOM_GROUP);
    }
}
#endif

void ts_random_words(uint64_t seed, uint64_t stream, int64_t first, int64_t count,
                     uint32_t *words) {
#if defined(__x86_64__)
    if (ts_simd_path != TS_SIMD_PORTABLE) {
        (ts_simd_path == TS_SIMD_AVX512 ? make_groups_avx512 : make_groups_avx2)(
            seed, stream, (uint64_t)first * GROUP_BLOCKS, count, words);
        return;
    }
#endif
    for (int64_t group = 0; group < count; group++) {
        make_group(seed, stream, (uint64_t)(first + group) * GROUP_BLOCKS,
                   words + group * TS_RANDOM_GROUP);
    }
}
