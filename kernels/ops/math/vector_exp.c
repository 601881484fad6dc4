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

/* log 2 in two parts. The first has 32 bits, so its product with any exponent is exact. */
static const double log2_high = 0x1.62e42feep-1;
static const double log2_low = 0x1.a39ef35793c76p-33;

/* exp(r) - 1 for |r| <= log(2)/2, by Taylor's series to r^13: the next term is under 2^-57. */
TS_INLINE double expm1_near_zero(double r) {
    double r2 = r * r;
    double r4 = r2 * r2;
    double low = fma(r2, fma(r, 1. / 120, 1. / 24), fma(r, 1. / 6, 1. / 2));
    double middle = fma(r2, fma(r, 1. / 362880, 1. / 40320), fma(r, 1. / 5040, 1. / 720));
    double high =
        fma(r2, fma(r, 1. / 6227020800, 1. / 479001600), fma(r, 1. / 39916800, 1. / 3628800));
    return fma(r2, fma(r4, fma(r4, high, middle), low), r);
}

/* exp(z) = 2^k exp(r), with r = z - k log 2. Adding `integers` rounds k into the low bits. */
static const double integers = 0x1.8p52;

TS_INLINE double shifted_exponent(double z) {
    return fma(z, 0x1.71547652b82fep0, integers);
}

TS_INLINE double rest_of(double z, double shifted) {
    double k = shifted - integers;
    return fma(k, -log2_low, fma(k, -log2_high, z));
}

TS_INLINE double exp_of_rest(double z, double shifted) {
    return 1 + expm1_near_zero(rest_of(z, shifted));
}

/* For any z. 2^k is held as two factors, so that subnormals come out right. */
static double exp_anywhere(double z) {
    if (z < -746 || z > 710) {
        return z < 0 ? 0 : INFINITY;
    }
    double shifted = shifted_exponent(z);
    uint64_t twice_biased = (ts_f64_bits(shifted) + 2046) & 0xfff;
    uint64_t half = twice_biased >> 1;
    return exp_of_rest(z, shifted) * ts_f64_of_bits(half << 52) *
           ts_f64_of_bits((twice_biased - half) << 52);
}

/* The same, with one factor wherever the result is normal or 0, as for masked scores. Masks and not
 * branches choose, or the compiler would make a path of each case. */
TS_INLINE void exp_block(const double *x, double shift, int64_t count, double *y) {
    double z[BLOCK];
    uint64_t any_rare = 0;
    for (int64_t i = 0; i < count; i++) {
        z[i] = x[i] - shift;
        uint64_t is_normal = -(uint64_t)(fabs(z[i]) < 700);
        any_rare |= ~(is_normal | -(uint64_t)(z[i] < -746));
        double shifted = shifted_exponent(z[i]);
        uint64_t scaled = ts_f64_bits(exp_of_rest(z[i], shifted)) + (ts_f64_bits(shifted) << 52);
        y[i] = ts_f64_of_bits(scaled & is_normal);
    }
    for (int64_t i = 0; any_rare && i < count; i++) {
        y[i] = fabs(z[i]) < 700 ? y[i] : exp_anywhere(z[i]);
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

/* 1 + expm1_near_zero(r) */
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

/* exp_anywhere. One instruction applies any 2^k, so no z is rare. */
TS_FOR_AVX512 static inline void exp_vectors(const double *x, double shift, uint32_t live,
                                             double *y) {
    __m512d k[VECTORS], r[VECTORS];
    __mmask8 positive[VECTORS];
    TS_EACH(v, VECTORS) {
        __m512d z = _mm512_maskz_loadu_pd((__mmask8)(live >> 8 * v), x + 8 * v) - shift;
        positive[v] = _mm512_cmp_pd_mask(z, _mm512_set1_pd(-746), _CMP_NLT_UQ);
        r[v] = _mm512_min_pd(_mm512_set1_pd(710), z);
        k[v] = line(r[v], 0x1.71547652b82fep0, integers) - integers;
    }
    TS_EACH(v, VECTORS) {
        r[v] = _mm512_fmadd_pd(k[v], _mm512_set1_pd(-log2_high), r[v]);
        r[v] = _mm512_fmadd_pd(k[v], _mm512_set1_pd(-log2_low), r[v]);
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
        double shifted = shifted_exponent(z);
        rest[i] = rest_of(z, shifted);
        /* A zero is exp(0), less the bits of 1. */
        exponent[i] = (ts_f64_bits(shifted) << 52) - (ts_f64_bits(1) & is_zero);
    }
    if (beyond >> 63) {
        exp_block(x, shift, count, y);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = ts_f64_of_bits(ts_f64_bits(1 + expm1_near_zero(rest[i])) + exponent[i]);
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
        double gap = t[i] > -M_LN2 / 2 ? -expm1_near_zero(t[i]) : 1 - e;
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

/* x = 2^k (1 + f) with 1 + f in [sqrt(1/2), sqrt(2)), and log(1 + f) = 2 atanh(s) for
 * s = f / (2 + f). Since 2s = f - s f, only the small part of the answer is rounded often. */
double ts_log(double x) {
    if (!(x > 0 && x < INFINITY)) {
        return x == 0 ? -INFINITY : x > 0 ? x : NAN;
    }
    int lift = x < 0x1p-1000 ? 100 : 0;
    uint64_t bits = ts_f64_bits(lift ? x * 0x1p100 : x);
    int k = (int)(bits >> 52) - 1023 - lift;
    double mantissa = ts_f64_of_bits((bits & ((1ULL << 52) - 1)) | (1023ULL << 52));
    if (mantissa > M_SQRT2) {
        mantissa /= 2;
        k++;
    }
    double f = mantissa - 1;
    double s = f / (2 + f);
    double series = 0;
#pragma GCC unroll 11
    for (int power = 23; power >= 3; power -= 2) {
        series = (series + 2.0 / power) * (s * s);
    }
    double half_square = f * f / 2;
    return k * log2_high + (f - (half_square - (s * (half_square + series) + k * log2_low)));
}

/* The second term puts back what rounding 1 + x lost. */
double ts_log1p(double x) {
    double rounded = 1 + x;
    if (!(rounded > 0 && rounded < INFINITY)) {
        return ts_log(rounded);
    }
    return ts_log(rounded) + (x - (rounded - 1)) / rounded;
}
