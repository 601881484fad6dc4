/* Box and Muller's transform, with the bits of variates.c. Its steps wait for one another, so eight
 * vectors take each step together. */
#include "cases/normals_tuned.h"

#include "core/random.h"
#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    LANES = 16,
    PAIRS = TS_RANDOM_GROUP / 2,
    GROUP_VECTORS = PAIRS / LANES,
    GROUPS_ABREAST = 4,
    MOST_VECTORS = GROUPS_ABREAST * GROUP_VECTORS
};

typedef uint32_t words_vector __attribute__((vector_size(64)));

/* Of a vector's radial words. Its angular ones are PAIRS further on. */
static inline int64_t place_of(int64_t v) {
    return v / GROUP_VECTORS * TS_RANDOM_GROUP + v % GROUP_VECTORS * LANES;
}

TS_FOR_AVX512 static inline words_vector load_words(const uint32_t *words) {
    return (words_vector)_mm512_loadu_si512(words);
}

TS_FOR_AVX512 static inline __m512 to_floats(words_vector integers) {
    return _mm512_cvtepi32_ps((__m512i)integers);
}

/* 1 + t (c[0] + t (c[1] + t (c[2] + t c[3]))) */
TS_FOR_AVX512 static inline void sum_series(int vectors, const __m512 *t, const float c[4],
                                            __m512 *sums) {
    TS_EACH(v, vectors) {
        sums[v] = t[v] * c[3];
    }
    TS_EACH(step, 3) {
        TS_EACH(v, vectors) {
            sums[v] = t[v] * (c[2 - step] + sums[v]);
        }
    }
    TS_EACH(v, vectors) {
        sums[v] += 1;
    }
}

/* u's factor of 2^-31 is exact, so it is left to the exponent. */
TS_FOR_AVX512 static inline void write_radii(int vectors, const uint32_t *words, float *z) {
    __m512 k[MOST_VECTORS], s[MOST_VECTORS], t[MOST_VECTORS], series[MOST_VECTORS];
    TS_EACH(v, vectors) {
        __m512 u = to_floats(load_words(words + place_of(v)) >> 1) + 0.5F;
        words_vector shifted = (words_vector)u + (0x3f800000U - 0x3f3504f3U);
        __m512 m = (__m512)((shifted & 0x7fffffU) + 0x3f3504f3U);
        k[v] = to_floats((shifted >> 23) - (127 + 31));
        s[v] = (m - 1) / (m + 1);
    }
    TS_EACH(v, vectors) {
        t[v] = s[v] * s[v];
    }
    sum_series(vectors, t, (const float[]){1.0F / 3, 1.0F / 5, 1.0F / 7, 1.0F / 9}, series);
    TS_EACH(v, vectors) {
        __m512 square = _mm512_fnmadd_ps(s[v] * series[v], _mm512_set1_ps(4), k[v] * -1.38629436F);
        _mm512_storeu_ps(z + place_of(v), _mm512_sqrt_ps(square));
    }
}

TS_FOR_AVX512 static inline void turn_radii(int vectors, const uint32_t *words, float *z) {
    __m512 angle[MOST_VECTORS], t[MOST_VECTORS], sine[MOST_VECTORS], cosine[MOST_VECTORS];
    TS_EACH(v, vectors) {
        angle[v] =
            to_floats(load_words(words + place_of(v) + PAIRS) << 2 | 2) * (0.785398163F * 0x1p-31F);
        t[v] = angle[v] * angle[v];
    }
    sum_series(vectors, t, (const float[]){-1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880},
               sine);
    TS_EACH(v, vectors) {
        sine[v] *= angle[v];
    }
    sum_series(vectors, t, (const float[]){-0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320}, cosine);
    TS_EACH(v, vectors) {
        float *x = z + place_of(v);
        words_vector angular = load_words(words + place_of(v) + PAIRS);
        __m512 radius = _mm512_loadu_ps(x);
        __m512 along = (__m512)((words_vector)(radius * cosine[v]) ^ (angular & 0x80000000U));
        __m512 across = radius * sine[v];
        __mmask16 x_is_along =
            _mm512_test_epi32_mask((__m512i)angular, _mm512_set1_epi32(0x40000000));
        _mm512_storeu_ps(x, _mm512_mask_blend_ps(x_is_along, across, along));
        _mm512_storeu_ps(x + PAIRS, _mm512_mask_blend_ps(x_is_along, along, across));
    }
}

TS_FOR_AVX512 void ts_normals_avx512(const uint32_t *words, int groups, float *z) {
    const int64_t step = (int64_t)GROUPS_ABREAST * TS_RANDOM_GROUP;
    int64_t end = (int64_t)groups * TS_RANDOM_GROUP;
    int64_t whole = end - end % step;
    for (int64_t at = 0; at < whole; at += step) {
        write_radii(MOST_VECTORS, words + at, z + at);
    }
    for (int64_t at = 0; at < whole; at += step) {
        turn_radii(MOST_VECTORS, words + at, z + at);
    }
    for (int64_t at = whole; at < end; at += TS_RANDOM_GROUP) {
        write_radii(GROUP_VECTORS, words + at, z + at);
        turn_radii(GROUP_VECTORS, words + at, z + at);
    }
}
#endif
