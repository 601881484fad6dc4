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
/* Compilers do not vectorise Random123's widening products, so here is its round again. */
typedef struct products {
    __m256i high, low;
} products;

/* Of eight words' products. In each four, the middle two change places. */
TS_FOR_AVX2 static inline products multiply_eight(__m256i words, uint32_t factor) {
    __m256 even = (__m256)_mm256_mul_epu32(words, _mm256_set1_epi64x(factor));
    __m256 odd = (__m256)_mm256_mul_epu32(_mm256_srli_epi64(words, 32), _mm256_set1_epi64x(factor));
    return (products){(__m256i)_mm256_shuffle_ps(even, odd, _MM_SHUFFLE(3, 1, 3, 1)),
                      (__m256i)_mm256_shuffle_ps(even, odd, _MM_SHUFFLE(2, 0, 2, 0))};
}

/* On eight blocks. Words 0 and 1 are in order, and words 2 and 3 in multiply_eight's order. Each
 * pair's product goes to the other pair, so that stays true. */
TS_FOR_AVX2 static inline void philox_round_avx2(__m256i word[4], const __m256i keys[2]) {
    products product0 = multiply_eight(word[0], PHILOX_M4x32_0);
    products product1 = multiply_eight(word[2], PHILOX_M4x32_1);
    word[0] = product1.high ^ (word[1] ^ keys[0]);
    word[2] = product0.high ^ (word[3] ^ keys[1]);
    word[1] = product1.low;
    word[3] = product0.low;
}

/* A round is one long chain, so it takes several groups side by side to keep the processor busy.
 * `groups` is a constant once this is inlined. */
TS_FOR_AVX2 static inline void make_abreast_avx2(int groups, __m256i keys[ROUNDS][2],
                                                 uint64_t stream, uint64_t start, uint32_t *words) {
    __m256i eights[2 * ABREAST][4];
    TS_EACH(i, 2L * groups) {
        uint64_t position = start + 8 * (uint64_t)i;
        eights[i][0] = _mm256_set1_epi32((int)position) | _mm256_set_epi32(7, 6, 5, 4, 3, 2, 1, 0);
        eights[i][1] = _mm256_set1_epi32((int)(position >> 32));
        eights[i][2] = _mm256_set1_epi32((int)stream);
        eights[i][3] = _mm256_set1_epi32((int)(stream >> 32));
    }
    /* Half of the first two rounds is the same in every block. Unrolling the others would spill. */
    TS_EACH(round, 2) {
        TS_EACH(i, 2L * groups) {
            philox_round_avx2(eights[i], keys[round]);
        }
    }
#pragma GCC unroll 1
    for (int round = 2; round < ROUNDS; round++) {
        TS_EACH(i, 2L * groups) {
            philox_round_avx2(eights[i], keys[round]);
        }
    }
    TS_EACH(i, 2L * groups) {
        TS_EACH(part, 4) {
            __m256i word = eights[i][part];
            word = part < 2 ? word : _mm256_shuffle_epi32(word, _MM_SHUFFLE(3, 1, 2, 0));
            uint32_t *to = words + i / 2 * TS_RANDOM_GROUP + part * GROUP_BLOCKS + i % 2 * 8;
            _mm256_storeu_si256((__m256i_u *)to, word);
        }
    }
}

TS_FOR_AVX2 static void make_groups_avx2(uint64_t seed, uint64_t stream, uint64_t start,
                                         int64_t count, uint32_t *words) {
    __m256i keys[ROUNDS][2];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = _mm256_set1_epi32((int)((uint32_t)seed + round * PHILOX_W32_0));
        keys[round][1] = _mm256_set1_epi32((int)((uint32_t)(seed >> 32) + round * PHILOX_W32_1));
    }
    int64_t group = 0;
    for (; group + ABREAST <= count; group += ABREAST) {
        make_abreast_avx2(ABREAST, keys, stream, start + GROUP_BLOCKS * (uint64_t)group,
                          words + group * TS_RANDOM_GROUP);
    }
    for (; group < count; group++) {
        make_abreast_avx2(1, keys, stream, start + GROUP_BLOCKS * (uint64_t)group,
                          words + group * TS_RANDOM_GROUP);
    }
}

/* On eight blocks. Each word sits in the low half of a 64-bit lane, and the high halves are never
 * read. The round's two XORs are one instruction. */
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
