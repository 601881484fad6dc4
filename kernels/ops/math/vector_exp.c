/* The exponentials and logarithms of vector.h. */
#include "kernels/ops/math/vector.h"

#include "core/float_bits.h"
#include "core/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    BLOCK = 256 /* elements whose rare cases are looked for together */
};

/* The same, with one factor wherever the result is normal or 0, as for masked scores. Masks and not
 * branches choose, or the compiler would make a path of each case. */
TS_INLINE void exp_block(const double *x, double shift, int64_t count, double *y) {
    double z[BLOCK];
    uint64_t any_rare = 0;
    for (int64_t i = 0; i < count; i++) {
        z[i] = x[i] - shift;
        uint64_t is_normal = -(uint64_t)(fabs(z[i]) < 700);
        any_rare |= ~(is_normal | -(uint64_t)(z[i] < -746));
        double shifted = ts_shifted_exponent(z[i]);
        uint64_t scaled = ts_f64_bits(ts_exp_of_rest(z[i], shifted)) + (ts_f64_bits(shifted) << 52);
        y[i] = ts_f64_of_bits(scaled & is_normal);
    }
    for (int64_t i = 0; any_rare && i < count; i++) {
        y[i] = fabs(z[i]) < 700 ? y[i] : ts_exp(z[i]);
    }
}

TS_INLINE void exp_loop(const double *x, double shift, int64_t count, double *y) {
    for (int64_t i = 0; i < count; i += BLOCK) {
        exp_block(x + i, shift, ts_min(BLOCK, count - i), y + i);
    }
}

#if defined(__x86_64__)
enum {
    VECTORS = 4 /* taken step by step together, since each one's steps wait for one another */
};

TS_FOR_AVX512 static inline __m512d line(__m512d r, double slope, double intercept) {
    return _mm512_fmadd_pd(r, _mm512_set1_pd(slope), _mm512_set1_pd(intercept));
}

/* 1 + ts_expm1_near_zero(r) */
TS_FOR_AVX512 static inline void exp_near_zero_avx512(__m512d r[VECTORS]) {
    __m512d r2[VECTORS], low[VECTORS], middle[VECTORS], high[VECTORS];
    TS_EACH(v, VECTORS) {
        r2[v] = r[v] * r[v];
        high[v] = _mm512_fmadd_pd(r2[v], line(r[v], 1. / 6227020800, 1. / 479001600),
                                  line(r[v], 1. / 39916800, 1. / 3628800));
    }
    TS_EACH(v, VECTORS) {
        middle[v] = _mm512_fmadd_pd(r2[v], line(r[v], 1. / 362880, 1. / 40320),
                                    line(r[v], 1. / 5040, 1. / 720));
        low[v] = _mm512_fmadd_pd(r2[v], line(r[v], 1. / 120, 1. / 24), line(r[v], 1. / 6, 1. / 2));
    }
    TS_EACH(v, VECTORS) {
        __m512d r4 = r2[v] * r2[v];
        high[v] = _mm512_fmadd_pd(r4, _mm512_fmadd_pd(r4, high[v], middle[v]), low[v]);
    }
    TS_EACH(v, VECTORS) {
        r[v] = 1 + _mm512_fmadd_pd(r2[v], high[v], r[v]);
    }
}

/* ts_exp. One instruction applies any 2^k, so no z is rare. */
TS_FOR_AVX512 static inline void exp_vectors(const double *x, double shift, uint32_t live,
                                             double *y) {
    __m512d k[VECTORS], r[VECTORS];
    __mmask8 positive[VECTORS];
    TS_EACH(v, VECTORS) {
        __m512d z = _mm512_maskz_loadu_pd((__mmask8)(live >> 8 * v), x + 8 * v) - shift;
        positive[v] = _mm512_cmp_pd_mask(z, _mm512_set1_pd(-746), _CMP_NLT_UQ);
        r[v] = _mm512_min_pd(_mm512_set1_pd(710), z);
        k[v] = line(r[v], 0x1.71547652b82fep0, TS_EXP_CARRIER) - TS_EXP_CARRIER;
    }
    TS_EACH(v, VECTORS) {
        r[v] = _mm512_fmadd_pd(k[v], _mm512_set1_pd(-TS_LOG2_HIGH), r[v]);
        r[v] = _mm512_fmadd_pd(k[v], _mm512_set1_pd(-TS_LOG2_LOW), r[v]);
    }
    exp_near_zero_avx512(r);
    TS_EACH(v, VECTORS) {
        _mm512_mask_storeu_pd(y + 8 * v, (__mmask8)(live >> 8 * v),
                              _mm512_maskz_scalef_pd(positive[v], r[v], k[v]));
    }
}

TS_FOR_AVX512 static void exp_avx512(const double *x, double shift, int64_t count, double *y) {
    const int64_t step = 8L * VECTORS;
    int64_t i = 0;
    for (; i + step <= count; i += step) {
        exp_vectors(x + i, shift, UINT32_MAX, y + i);
    }
    if (i < count) {
        exp_vectors(x + i, shift, (1U << (count - i)) - 1, y + i);
    }
}

/* exp_block as two short loops, whose constants fit in AVX2's registers. Integers look for the rare
 * cases, since comparisons would take the multipliers' turns. */
TS_INLINE void exp_ordinary_block(const double *x, double shift, int64_t count, double *y) {
    double rest[BLOCK];
    uint64_t exponent[BLOCK];
    uint64_t beyond = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t is_zero = -(uint64_t)(x[i] - shift < -746);
        double z = ts_f64_of_bits(ts_f64_bits(x[i] - shift) & ~is_zero);
        beyond |= ts_f64_bits(699) - ts_f64_bits(fabs(z));
        double shifted = ts_shifted_exponent(z);
        rest[i] = ts_rest_of_exponent(z, shifted);
        /* A zero is exp(0), less the bits of 1. */
        exponent[i] = (ts_f64_bits(shifted) << 52) - (ts_f64_bits(1) & is_zero);
    }
    if (beyond >> 63) {
        exp_block(x, shift, count, y);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = ts_f64_of_bits(ts_f64_bits(1 + ts_expm1_near_zero(rest[i])) + exponent[i]);
    }
}

TS_FOR_AVX2 static void exp_avx2(const double *x, double shift, int64_t count, double *y) {
    for (int64_t i = 0; i < count; i += BLOCK) {
        exp_ordinary_block(x + i, shift, ts_min(BLOCK, count - i), y + i);
    }
}
#endif

TS_TUNED(exp_run, exp_loop, exp, (const double *x, double shift, int64_t count, double *y),
         (x, shift, count, y))

void ts_run_exp(const double *x, double shift, int64_t count, double *y) {
    exp_run(x, shift, count, y);
}

/* With e = exp(-2 |y|), tanh |y| = (1 - e) / (1 + e), and its slope is 4 e / (1 + e)^2. */
TS_INLINE void tanh_loop(const double *x, double divisor, int64_t count, double *restrict t,
                         double *restrict slope) {
    for (int64_t i = 0; i < count; i++) {
        t[i] = -2 * fabs(x[i] / divisor);
    }
    exp_loop(t, 0, count, slope);
    for (int64_t i = 0; i < count; i++) {
        double e = slope[i];
        double gap = t[i] > -M_LN2 / 2 ? -ts_expm1_near_zero(t[i]) : 1 - e;
        t[i] = copysign(gap / (1 + e), x[i]);
        slope[i] = 4 * e / ((1 + e) * (1 + e));
    }
}

TS_VECTORISED(tanh_run, tanh_loop,
              (const double *x, double divisor, int64_t count, double *t, double *slope),
              (x, divisor, count, t, slope))

void ts_run_tanh(const double *x, double divisor, int64_t count, double *t, double *slope) {
    tanh_run(x, divisor, count, t, slope);
}

/* The second term puts back what rounding 1 + x lost. */
double ts_log1p(double x) {
    double rounded = 1 + x;
    if (!(rounded > 0 && rounded < INFINITY)) {
        return ts_log(rounded);
    }
    return ts_log(rounded) + (x - (rounded - 1)) / rounded;
}
