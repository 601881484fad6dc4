/* `real`, the type that a fused kernel computes in, and its functions. The including file defines
 * TS_WIDE: 0 for float, 1 for double. The libraries' exp and log differ between the CPU and CUDA,
 * so these are built from correctly rounded operations alone. */
#ifndef TS_KERNELS_FUSED_PRIMITIVES_REAL_H
#define TS_KERNELS_FUSED_PRIMITIVES_REAL_H

#include "core/float_bits.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define TS_BLOCK_CODE static __device__ __forceinline__
#define TS_UNROLL _Pragma("unroll")
#else
#define TS_BLOCK_CODE static inline __attribute__((unused))
#define TS_UNROLL _Pragma("GCC unroll 16")
#endif

#if TS_WIDE
typedef double real;
typedef uint64_t real_bits;
#define TS_REAL_DTYPE TS_F64
#define REAL_MAX DBL_MAX
#define REAL_MIN DBL_MIN
#define real_fma fma
#define real_sqrt sqrt
#define real_abs fabs
#define bits_of_real ts_f64_bits
#define real_of_bits ts_f64_of_bits
#define LN2_HIGH 0x1.62e42fefap-1 /* short, so that its product with an exponent is exact */
#define LN2_LOW 0x1.cf79abc9e3b3ap-40
enum {
    REAL_FRACTION_BITS = 52,
    REAL_BIAS = 1023,
    EXP_LIMIT = 746, /* past it, exp is zero or infinite */
    EXP_DEGREE = 13,
    LOG_TERMS = 10
};
#else
typedef float real;
typedef uint32_t real_bits;
#define TS_REAL_DTYPE TS_F32
#define REAL_MAX FLT_MAX
#define REAL_MIN FLT_MIN
#define real_fma fmaf
#define real_sqrt sqrtf
#define real_abs fabsf
#define bits_of_real ts_f32_bits
#define real_of_bits ts_f32_of_bits
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F
enum {
    REAL_FRACTION_BITS = 23,
    REAL_BIAS = 127,
    EXP_LIMIT = 104,
    EXP_DEGREE = 7,
    LOG_TERMS = 4
};
#endif

#define REAL_INFINITY ((real)INFINITY)
#define REAL_NAN ((real)NAN)
#define LOG2_E ((real)1.4426950408889634)
/* A sum with this has an ulp of 1, so its low bits are the nearest integer, plus twice the bias. */
#define EXP_CARRIER ((real)((real_bits)1 << REAL_FRACTION_BITS) + 2 * REAL_BIAS)

TS_BLOCK_CODE real inverse_factorial(int n) {
    const double table[] = {1.0,
                            1.0,
                            1.0 / 2,
                            1.0 / 6,
                            1.0 / 24,
                            1.0 / 120,
                            1.0 / 720,
                            1.0 / 5040,
                            1.0 / 40320,
                            1.0 / 362880,
                            1.0 / 3628800,
                            1.0 / 39916800,
                            1.0 / 479001600,
                            1.0 / 6227020800};
    return (real)table[n];
}

/* (exp(r) - 1) / r for |r| <= ln 2 / 2, by Taylor's series. */
TS_BLOCK_CODE real exp_slope(real r) {
    real series = inverse_factorial(EXP_DEGREE);
    TS_UNROLL
    for (int i = EXP_DEGREE - 1; i >= 1; i--) {
        series = real_fma(series, r, inverse_factorial(i));
    }
    return series;
}

/* exp(x) = 2^n exp(r), with n the integer nearest x / ln 2 and |r| <= ln 2 / 2. Within 1 ulp for
 * all x, subnormal results included. It has no branches. */
TS_BLOCK_CODE real real_exp(real x) {
    real carried = real_fma(x, LOG2_E, EXP_CARRIER);
    real n = carried - EXP_CARRIER;
    real r = real_fma(n, -LN2_LOW, real_fma(n, -LN2_HIGH, x));
    real series = real_fma(exp_slope(r), r, (real)1);
    /* 2^n itself may be out of range, so it comes in two halves. */
    real_bits both = bits_of_real(carried);
    real_bits half = both >> 1;
    /* Masked scores are common, and some processors are slow to underflow. */
    real_bits within = real_abs(x) <= EXP_LIMIT ? ~(real_bits)0 : 0;
    real result = series * real_of_bits(half << REAL_FRACTION_BITS & within) *
                  real_of_bits((both - half) << REAL_FRACTION_BITS);
    real beyond = x < 0 ? 0 : x * REAL_INFINITY;
    return real_abs(x) <= EXP_LIMIT ? result : beyond;
}

/* tanh |x| = -m / (2 + m), where m = exp(-2 |x|) - 1. Within 4 ulps for all x, with no branches. */
TS_BLOCK_CODE real real_tanh(real x) {
    real r = -2 * real_abs(x);
    real near = r * exp_slope(r);
    real far = real_exp(r) - 1;
    real m = r > -LN2_HIGH / 2 ? near : far;
    return (x < 0 ? m : -m) / (2 + m);
}

/* log(x) = n ln 2 + log(1 + f), with 1 + f in [sqrt(1/2), sqrt(2)). With s = f / (2 + f),
 * log(1 + f) = 2 atanh(s) = f - s (f - tail), where tail = 2 s^2/3 + 2 s^4/5 + ...
 * Within 1.5 ulp for all x. */
TS_BLOCK_CODE real real_log(real x) {
    if (!(x > 0 && x <= REAL_MAX)) {
        return x == 0 ? -REAL_INFINITY : x < 0 ? REAL_NAN : x;
    }
    int raised = x < REAL_MIN ? REAL_FRACTION_BITS : 0;
    real_bits bits = bits_of_real(x * (real)((real_bits)1 << raised));
    real_bits shifted = bits + bits_of_real(1) - bits_of_real((real)0.70710678118654752);
    int exponent = (int)(shifted >> REAL_FRACTION_BITS) - REAL_BIAS;
    real f = real_of_bits(bits - ((real_bits)exponent << REAL_FRACTION_BITS)) - 1;
    real s = f / (2 + f);
    real tail = 0;
    TS_UNROLL
    for (int i = LOG_TERMS; i > 0; i--) {
        tail = (tail + (real)(2.0 / (2 * i + 1))) * (s * s);
    }
    real n = (real)(exponent - raised);
    return real_fma(n, LN2_HIGH, f + real_fma(-s, f - tail, n * LN2_LOW));
}

#endif
