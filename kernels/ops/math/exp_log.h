/* The references' exponential and logarithm of one number. Valid C and CUDA. */
#ifndef TS_KERNELS_OPS_MATH_EXP_LOG_H
#define TS_KERNELS_OPS_MATH_EXP_LOG_H

#include "core/float_bits.h"

/* log 2 in two parts. The first has 32 bits, so its product with any exponent is exact. */
#define TS_LOG2_HIGH 0x1.62e42feep-1
#define TS_LOG2_LOW 0x1.a39ef35793c76p-33

/* exp(r) - 1 for |r| <= log(2)/2, by Taylor's series to r^13: the next term is under 2^-57. */
TS_INLINE double ts_expm1_near_zero(double r) {
    double r2 = r * r;
    double r4 = r2 * r2;
    double low = fma(r2, fma(r, 1. / 120, 1. / 24), fma(r, 1. / 6, 1. / 2));
    double middle = fma(r2, fma(r, 1. / 362880, 1. / 40320), fma(r, 1. / 5040, 1. / 720));
    double high =
        fma(r2, fma(r, 1. / 6227020800, 1. / 479001600), fma(r, 1. / 39916800, 1. / 3628800));
    return fma(r2, fma(r4, fma(r4, high, middle), low), r);
}

/* exp(z) = 2^k exp(r), with r = z - k log 2. Adding `TS_EXP_CARRIER` rounds k into the low bits. */
#define TS_EXP_CARRIER 0x1.8p52

TS_INLINE double ts_shifted_exponent(double z) {
    return fma(z, 0x1.71547652b82fep0, TS_EXP_CARRIER);
}

TS_INLINE double ts_rest_of_exponent(double z, double shifted) {
    double k = shifted - TS_EXP_CARRIER;
    return fma(k, -TS_LOG2_LOW, fma(k, -TS_LOG2_HIGH, z));
}

TS_INLINE double ts_exp_of_rest(double z, double shifted) {
    return 1 + ts_expm1_near_zero(ts_rest_of_exponent(z, shifted));
}

/* For any z. 2^k is held as two factors, so that subnormals come out right. */
TS_INLINE double ts_exp(double z) {
    if (z < -746 || z > 710) {
        return z < 0 ? 0 : INFINITY;
    }
    double shifted = ts_shifted_exponent(z);
    uint64_t twice_biased = (ts_f64_bits(shifted) + 2046) & 0xfff;
    uint64_t half = twice_biased >> 1;
    return ts_exp_of_rest(z, shifted) * ts_f64_of_bits(half << 52) *
           ts_f64_of_bits((twice_biased - half) << 52);
}

/* Within 1 ulp. x = 2^k (1 + f) with 1 + f in [sqrt(1/2), sqrt(2)), and log(1 + f) = 2 atanh(s) for
 * s = f / (2 + f). Since 2s = f - s f, only the small part of the answer is rounded often. */
TS_INLINE double ts_log(double x) {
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
    TS_UNROLL_BY(11)
    for (int power = 23; power >= 3; power -= 2) {
        series = (series + 2.0 / power) * (s * s);
    }
    double half_square = f * f / 2;
    return k * TS_LOG2_HIGH + (f - (half_square - (s * (half_square + series) + k * TS_LOG2_LOW)));
}

#endif
