/* Box and Muller's transform, with the bits of variates.c. Its steps wait for one another, so a
 * group's four vectors take each step together. */
#include "cases/normals_tuned.h"

#include "core/random.h"
#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    LANES = 8,
    PAIRS = TS_RANDOM_GROUP / 2,
    VECTORS = PAIRS / LANES
};

typedef uint32_t words_vector __attribute__((vector_size(32)));

TS_FOR_AVX2 static inline words_vector load_words(const uint32_t *words) {
    return (words_vector)_mm256_loadu_si256((const __m256i_u *)words);
}

TS_FOR_AVX2 static inline __m256 to_floats(words_vector integers) {
    return _mm256_cvtepi32_ps((__m256i)integers);
}

/* 1 + t (c[0] + t (c[1] + t (c[2] + t c[3]))) */
TS_FOR_AVX2 static inline void sum_series(const __m256 *t, const float c[4], __m256 *sums) {
    TS_EACH(v, VECTORS) {
        sums[v] = t[v] * c[3];
    }
    TS_EACH(step, 3) {
        TS_EACH(v, VECTORS) {
            sums[v] = t[v] * (c[2 - step] + sums[v]);
        }
    }
    TS_EACH(v, VECTORS) {
        sums[v] += 1;
    }
}

/* u's factor of 2^-31 is exact, so it is left to the exponent. */
TS_FOR_AVX2 static inline void write_reduced(const uint32_t *words, float *z) {
    TS_EACH(v, VECTORS) {
        __m256 u = to_floats(load_words(words + v * LANES) >> 1) + 0.5F;
        words_vector shifted = (words_vector)u + (0x3f800000U - 0x3f3504f3U);
        __m256 m = (__m256)((shifted & 0x7fffffU) + 0x3f3504f3U);
        _mm256_storeu_ps(z + v * LANES, to_floats((shifted >> 23) - (127 + 31)));
        _mm256_storeu_ps(z + v * LANES + PAIRS, (m - 1) / (m + 1));
    }
}

TS_FOR_AVX2 static inline void write_radii(float *z) {
    __m256 s[VECTORS], t[VECTORS], series[VECTORS];
    TS_EACH(v, VECTORS) {
        s[v] = _mm256_loadu_ps(z + v * LANES + PAIRS);
        t[v] = s[v] * s[v];
    }
    sum_series(t, (const float[]){1.0F / 3, 1.0F / 5, 1.0F / 7, 1.0F / 9}, series);
    TS_EACH(v, VECTORS) {
        __m256 k = _mm256_loadu_ps(z + v * LANES);
        __m256 square = _mm256_fnmadd_ps(s[v] * series[v], _mm256_set1_ps(4), k * -1.38629436F);
        _mm256_storeu_ps(z + v * LANES, _mm256_sqrt_ps(square));
    }
}

TS_FOR_AVX2 static inline void turn_radii(const uint32_t *words, float *z) {
    __m256 angle[VECTORS], t[VECTORS], sine[VECTORS], cosine[VECTORS];
    TS_EACH(v, VECTORS) {
        angle[v] =
            to_floats(load_words(words + v * LANES + PAIRS) << 2 | 2) * (0.785398163F * 0x1p-31F);
        t[v] = angle[v] * angle[v];
    }
    sum_series(t, (const float[]){-1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880}, sine);
    TS_EACH(v, VECTORS) {
        sine[v] *= angle[v];
    }
    sum_series(t, (const float[]){-0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320}, cosine);
    TS_EACH(v, VECTORS) {
        float *x = z + v * LANES;
        words_vector angular = load_words(words + v * LANES + PAIRS);
        __m256 radius = _mm256_loadu_ps(x);
        __m256 along = (__m256)((words_vector)(radius * cosine[v]) ^ (angular & 0x80000000U));
        __m256 across = radius * sine[v];
        __m256 x_is_along = (__m256)(angular + angular);
        _mm256_storeu_ps(x, _mm256_blendv_ps(across, along, x_is_along));
        _mm256_storeu_ps(x + PAIRS, _mm256_blendv_ps(along, across, x_is_along));
    }
}

TS_FOR_AVX2 void ts_normals_avx2(const uint32_t *words, int groups, float *z) {
    int64_t end = (int64_t)groups * TS_RANDOM_GROUP;
    for (int64_t at = 0; at < end; at += TS_RANDOM_GROUP) {
        write_reduced(words + at, z + at);
    }
    for (int64_t at = 0; at < end; at += TS_RANDOM_GROUP) {
        write_radii(z + at);
    }
    for (int64_t at = 0; at < end; at += TS_RANDOM_GROUP) {
        turn_radii(words + at, z + at);
    }
}
#endif
