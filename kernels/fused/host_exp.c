/* real_exp in f32, with the same bits. AVX-512 applies any 2^n in one instruction. */
#define TS_WIDE 0
#include "core/simd.h"
#include "kernels/fused/host.h"
#include "kernels/fused/real.h"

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
#endif
