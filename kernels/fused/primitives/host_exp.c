/* real_exp in f32, with the same bits. AVX-512 applies any 2^n in one instruction, and AVX2 adds
 * n to the exponent wherever that is enough. */
#define TS_WIDE 0
#include "core/simd.h"
#include "kernels/fused/primitives/host.h"
#include "kernels/fused/primitives/real.h"

#if defined(__x86_64__)
#include <immintrin.h>

enum {
    LANES = 16,
    /* Vectors taken step by step together, since each one's steps wait for one another. */
    ABREAST = 8
};

/* `vectors` is a constant once this is inlined. */
TS_FOR_AVX512 static inline void exp_vectors(int vectors, __mmask16 live, float *values,
                                             float shift, float gain) {
    __m512 n[ABREAST], r[ABREAST], series[ABREAST];
    __mmask16 positive[ABREAST];
    TS_EACH(v, vectors) {
        __m512 x = _mm512_maskz_loadu_ps(live, values + v * LANES) - shift;
        positive[v] = _mm512_cmp_ps_mask(x, _mm512_set1_ps(-EXP_LIMIT), _CMP_NLT_UQ);
        r[v] = _mm512_min_ps(_mm512_set1_ps(EXP_LIMIT), x);
        n[v] = _mm512_fmadd_ps(r[v], _mm512_set1_ps(LOG2_E), _mm512_set1_ps(EXP_CARRIER)) -
               EXP_CARRIER;
    }
    TS_EACH(v, vectors) {
        r[v] = _mm512_fmadd_ps(n[v], _mm512_set1_ps(-LN2_HIGH), r[v]);
        r[v] = _mm512_fmadd_ps(n[v], _mm512_set1_ps(-LN2_LOW), r[v]);
        series[v] = _mm512_set1_ps(inverse_factorial(EXP_DEGREE));
    }
    TS_UNROLL
    for (int i = EXP_DEGREE - 1; i >= 0; i--) {
        TS_EACH(v, vectors) {
            series[v] = _mm512_fmadd_ps(series[v], r[v], _mm512_set1_ps(inverse_factorial(i)));
        }
    }
    TS_EACH(v, vectors) {
        _mm512_mask_storeu_ps(values + v * LANES, live,
                              _mm512_maskz_scalef_ps(positive[v], series[v], n[v]) * gain);
    }
}

TS_FOR_AVX512 void ts_host_exp_avx512(float *values, int count, float shift, float gain) {
    int at = 0;
    for (; at + ABREAST * LANES <= count; at += ABREAST * LANES) {
        exp_vectors(ABREAST, UINT16_MAX, values + at, shift, gain);
    }
    for (; at < count; at += LANES) {
        exp_vectors(1, (__mmask16)((1U << ts_min(count - at, LANES)) - 1), values + at, shift,
                    gain);
    }
}

enum {
    NARROW_LANES = 8,
    NARROW_ABREAST = 4,
    NARROW_STEP = NARROW_ABREAST * NARROW_LANES,
    NORMAL_LIMIT = 86 /* within it, exp is a normal number, and 2^n is added to its exponent */
};

static inline void exp_plainly(float *values, int count, float shift, float gain) {
    for (int i = 0; i < count; i++) {
        values[i] = real_exp(values[i] - shift) * gain;
    }
}

/* Sizes are in the order of their bits, with NaN last. */
TS_FOR_AVX2 static inline bool are_ordinary(const __m256 x[NARROW_ABREAST]) {
    __m256i largest = _mm256_setzero_si256();
    TS_EACH(v, NARROW_ABREAST) {
        largest = _mm256_max_epi32(largest, (__m256i)x[v] & _mm256_set1_epi32(INT32_MAX));
    }
    __m256i beyond = _mm256_cmpgt_epi32(largest, (__m256i)_mm256_set1_ps(NORMAL_LIMIT));
    return _mm256_movemask_ps((__m256)beyond) == 0;
}

TS_FOR_AVX2 static inline void exp_step(float *values, float shift, float gain) {
    __m256 carried[NARROW_ABREAST], r[NARROW_ABREAST], series[NARROW_ABREAST];
    TS_EACH(v, NARROW_ABREAST) {
        r[v] = _mm256_loadu_ps(values + v * NARROW_LANES) - shift;
    }
    if (!are_ordinary(r)) {
        exp_plainly(values, NARROW_STEP, shift, gain);
        return;
    }
    TS_EACH(v, NARROW_ABREAST) {
        carried[v] = _mm256_fmadd_ps(r[v], _mm256_set1_ps(LOG2_E), _mm256_set1_ps(EXP_CARRIER));
        __m256 n = carried[v] - EXP_CARRIER;
        r[v] = _mm256_fmadd_ps(n, _mm256_set1_ps(-LN2_HIGH), r[v]);
        r[v] = _mm256_fmadd_ps(n, _mm256_set1_ps(-LN2_LOW), r[v]);
        series[v] = _mm256_set1_ps(inverse_factorial(EXP_DEGREE));
    }
    TS_UNROLL
    for (int i = EXP_DEGREE - 1; i >= 0; i--) {
        TS_EACH(v, NARROW_ABREAST) {
            series[v] = _mm256_fmadd_ps(series[v], r[v], _mm256_set1_ps(inverse_factorial(i)));
        }
    }
    TS_EACH(v, NARROW_ABREAST) {
        __m256i n = _mm256_sub_epi32((__m256i)carried[v], (__m256i)_mm256_set1_ps(EXP_CARRIER));
        __m256i scaled =
            _mm256_add_epi32((__m256i)series[v], _mm256_slli_epi32(n, REAL_FRACTION_BITS));
        _mm256_storeu_ps(values + v * NARROW_LANES, (__m256)scaled * gain);
    }
}

TS_FOR_AVX2 void ts_host_exp_avx2(float *values, int count, float shift, float gain) {
    int at = 0;
    for (; at + NARROW_STEP <= count; at += NARROW_STEP) {
        exp_step(values + at, shift, gain);
    }
    exp_plainly(values + at, count - at, shift, gain);
}
#endif
