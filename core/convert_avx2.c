#include "core/convert_tuned.h"

#include "core/float_bits.h"
#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    STEP = 32, /* codes in a cache line */
    LANES = 8
};

TS_FOR_AVX2 static inline void eight_to_f64(const char *codes, char *values) {
    __m128i eight = _mm_loadu_si128((const __m128i_u *)codes);
    __m128 low = (__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), eight);
    __m128 high = (__m128)_mm_unpackhi_epi16(_mm_setzero_si128(), eight);
    _mm256_storeu_pd((double *)values, _mm256_cvtps_pd(low));
    _mm256_storeu_pd((double *)values + 4, _mm256_cvtps_pd(high));
}

/* Loading the codes into both halves is free, and leaves one shuffle to do. */
TS_FOR_AVX2 static inline void eight_to_f32(const char *codes, char *values) {
    __m256i spread = _mm256_setr_epi16(-1, 0x0100, -1, 0x0302, -1, 0x0504, -1, 0x0706, -1, 0x0908,
                                       -1, 0x0b0a, -1, 0x0d0c, -1, 0x0f0e);
    __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i_u *)codes));
    _mm256_storeu_si256((__m256i_u *)values, _mm256_shuffle_epi8(twice, spread));
}

static inline void load_one(const char *from, int64_t size, char *to) {
    uint16_t code;
    memcpy(&code, from, sizeof code);
    float single = ts_f32_of_bf16(code);
    double wide = single;
    memcpy(to, size == sizeof wide ? (void *)&wide : (void *)&single, (size_t)size);
}

typedef void load_eight(const char *codes, char *values);

/* `eight`, and the size of the values that it writes, are constants once this is inlined. */
TS_INLINE void load_runs(load_eight *eight, int64_t size, const char *data, ts_runs r,
                         char *values) {
    for (int64_t run = 0; run < r.count; run++, values += r.length * size) {
        const char *from = data + 2 * (r.first + run * r.step);
        int64_t i = 0;
        for (; i + STEP <= r.length; i += STEP) {
            ts_prefetch_beyond(from + 2 * i, TS_CACHE_LINE);
            TS_EACH(v, STEP / LANES) {
                eight(from + 2 * (i + v * LANES), values + (i + v * LANES) * size);
            }
        }
        for (; i + LANES <= r.length; i += LANES) {
            eight(from + 2 * i, values + i * size);
        }
        for (; i < r.length; i++) {
            load_one(from + 2 * i, size, values + i * size);
        }
    }
}

TS_FOR_AVX2 void ts_bf16_to_f64_avx2(const void *data, const ts_runs *runs, double *values) {
    load_runs(eight_to_f64, sizeof *values, data, *runs, (char *)values);
}

TS_FOR_AVX2 void ts_bf16_to_f32_avx2(const void *data, const ts_runs *runs, float *values) {
    load_runs(eight_to_f32, sizeof *values, data, *runs, (char *)values);
}

/* As ts_bf16_of_f32, for values that are not NaN. */
TS_FOR_AVX2 static inline __m256i rounded(__m256 values) {
    __m256i bits = (__m256i)values;
    __m256i last_kept = _mm256_srli_epi32(bits, 16) & _mm256_set1_epi32(1);
    __m256i sum = _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), last_kept);
    return _mm256_srli_epi32(sum, 16);
}

static inline void store_plainly(const float *from, int64_t count, char *to) {
    for (int64_t i = 0; i < count; i++) {
        uint16_t code = ts_bf16_of_f32(from[i]);
        memcpy(to + 2 * i, &code, sizeof code);
    }
}

TS_FOR_AVX2 static inline void store_step(const float *from, char *to) {
    __m256 nans = _mm256_setzero_ps();
    for (int64_t at = 0; at < STEP; at += 2L * LANES) {
        __m256 first = _mm256_loadu_ps(from + at);
        __m256 second = _mm256_loadu_ps(from + at + LANES);
        __m256i mixed = _mm256_packus_epi32(rounded(first), rounded(second));
        _mm256_storeu_si256((__m256i_u *)(to + 2 * at), _mm256_permute4x64_epi64(mixed, 0xd8));
        nans = _mm256_or_ps(nans, _mm256_cmp_ps(first, second, _CMP_UNORD_Q));
    }
    if (_mm256_movemask_ps(nans) != 0) {
        store_plainly(from, STEP, to);
    }
}

TS_FOR_AVX2 void ts_bf16_from_f32_avx2(void *data, const ts_runs *runs, const float *values) {
    ts_runs r = *runs;
    for (int64_t run = 0; run < r.count; run++, values += r.length) {
        char *to = (char *)data + 2 * (r.first + run * r.step);
        int64_t i = 0;
        for (; i + STEP <= r.length; i += STEP) {
            ts_prefetch_beyond(to + 2 * i, TS_CACHE_LINE);
            store_step(values + i, to + 2 * i);
        }
        store_plainly(values + i, r.length - i, to + 2 * i);
    }
}
#endif
