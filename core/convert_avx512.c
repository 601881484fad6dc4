#include "core/convert_tuned.h"

#include "core/float_bits.h"
#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    STEP = 32 /* codes in a register */
};

/* Each step takes a bit for each of its elements that exists. The masks fold away in a whole one.
 */
static const uint32_t whole_step = UINT32_MAX;

static inline uint32_t last_step(int64_t length) {
    return (1U << length % STEP) - 1;
}

/* An index for each 16-bit lane, such that the high half of float i takes code `first + i`. */
TS_FOR_AVX512 static inline __m512i spread_from(int first) {
    __m512i places = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    return _mm512_slli_epi32(_mm512_add_epi32(places, _mm512_set1_epi32(first)), 16);
}

TS_FOR_AVX512 static inline __m512 widen(__m512i codes, int first) {
    return (__m512)_mm512_maskz_permutexvar_epi16(0xaaaaaaaaU, spread_from(first), codes);
}

TS_FOR_AVX512 static inline void step_to_f64(const char *from, uint32_t live, void *values) {
    double *to = values;
    __m512i codes = _mm512_maskz_loadu_epi16(live, from);
#pragma GCC unroll 4
    for (int at = 0; at < STEP; at += 8) {
        __m512d wide = _mm512_cvtps_pd(_mm512_castps512_ps256(widen(codes, at)));
        _mm512_mask_storeu_pd(to + at, (__mmask8)(live >> at), wide);
    }
}

TS_FOR_AVX512 static inline void step_to_f32(const char *from, uint32_t live, void *values) {
    float *to = values;
    __m512i codes = _mm512_maskz_loadu_epi16(live, from);
    _mm512_mask_storeu_ps(to, (__mmask16)live, widen(codes, 0));
    _mm512_mask_storeu_ps(to + 16, (__mmask16)(live >> 16), widen(codes, 16));
}

/* As ts_bf16_of_f32, with each code left in the high half of its float. */
TS_FOR_AVX512 static inline __m512i rounded(__m512 values) {
    __m512i bits = (__m512i)values;
    __m512i last_kept = _mm512_srli_epi32(bits, 16) & _mm512_set1_epi32(1);
    __m512i sum = _mm512_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(0x7fff)), last_kept);
    __mmask16 nans = _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q);
    return _mm512_mask_or_epi32(sum, nans, bits, _mm512_set1_epi32(0x7fff0000));
}

TS_FOR_AVX512 static inline void step_from_f32(const float *from, uint32_t live, char *to) {
    __m512i high_halves =
        _mm512_set_epi16(63, 61, 59, 57, 55, 53, 51, 49, 47, 45, 43, 41, 39, 37, 35, 33, 31, 29, 27,
                         25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1);
    __m512i first = rounded(_mm512_maskz_loadu_ps((__mmask16)live, from));
    __m512i second = rounded(_mm512_maskz_loadu_ps((__mmask16)(live >> 16), from + 16));
    _mm512_mask_storeu_epi16(to, live, _mm512_permutex2var_epi16(first, high_halves, second));
}

typedef void load_step(const char *from, uint32_t live, void *to);

/* `step`, and the size of the values that it writes, are constants once this is inlined. */
TS_INLINE void load_runs(load_step *step, int64_t size, const char *data, ts_runs r, char *values) {
    for (int64_t run = 0; run < r.count; run++, values += r.length * size) {
        const char *from = data + 2 * (r.first + run * r.step);
        int64_t i = 0;
        for (; i + STEP <= r.length; i += STEP) {
            ts_prefetch_beyond(from + 2 * i, TS_CACHE_LINE);
            step(from + 2 * i, whole_step, values + i * size);
        }
        if (i < r.length) {
            step(from + 2 * i, last_step(r.length), values + i * size);
        }
    }
}

TS_FOR_AVX512 void ts_bf16_to_f64_avx512(const void *data, const ts_runs *runs, double *values) {
    load_runs(step_to_f64, sizeof *values, data, *runs, (char *)values);
}

TS_FOR_AVX512 void ts_bf16_to_f32_avx512(const void *data, const ts_runs *runs, float *values) {
    load_runs(step_to_f32, sizeof *values, data, *runs, (char *)values);
}

TS_FOR_AVX512 void ts_bf16_from_f32_avx512(void *data, const ts_runs *runs, const float *values) {
    ts_runs r = *runs;
    for (int64_t run = 0; run < r.count; run++, values += r.length) {
        char *to = (char *)data + 2 * (r.first + run * r.step);
        int64_t i = 0;
        for (; i + STEP <= r.length; i += STEP) {
            ts_prefetch_beyond(to + 2 * i, TS_CACHE_LINE);
            step_from_f32(values + i, whole_step, to + 2 * i);
        }
        if (i < r.length) {
            step_from_f32(values + i, last_step(r.length), to + 2 * i);
        }
    }
}
#endif
