/* exp, exp2, log and tanh from their series, in f64 and without FMA. They are within an ulp of f64
 * (tanh, a few), so all but correctly rounded in f32, and their bits depend on no library. */
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/unfused/ops.h"

#include <float.h>

/* log 2 in two parts. The first has 32 bits, so its product with any exponent is exact. */
static const double LN2_HIGH = 0x1.62e42feep-1;
static const double LN2_LOW = 0x1.a39ef35793c76p-33;

/* Adding this rounds to an integer, and leaves that integer in the low bits. */
static const double ROUNDER = 0x1.8p52;

static inline double nearest_integer(double value) {
    return (value + ROUNDER) - ROUNDER;
}

/* For an integer k within the normal exponents. */
static inline double two_to(double k) {
    return ts_f64_of_bits((ts_f64_bits(k + ROUNDER) + 1023) << 52);
}

/* Keeps a NaN. */
static inline double clamp(double value, double limit) {
    double below = value > limit ? limit : value;
    return below < -limit ? -limit : below;
}

/* exp(r) - 1 for |r| <= log(2) / 2, where the first term left out is below 2^-57. */
static inline double small_expm1(double r) {
    static const double inverse_factorials[] = {
        1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
        1.0 / 5040,       1.0 / 720,       1.0 / 120,      1.0 / 24,      1.0 / 6,      1.0 / 2};
    double series = 0;
#pragma GCC unroll 12
    for (int i = 0; i < TS_COUNT(inverse_factorials); i++) {
        series = series * r + inverse_factorials[i];
    }
    return r + r * r * series;
}

/* 2^k exp(r). Scaling in two halves lets the result overflow, or round once into the subnormals. */
static inline double scaled_exp(double k, double r) {
    double half = nearest_integer(k / 2);
    return (1 + small_expm1(r)) * two_to(half) * two_to(k - half);
}

static inline double exp_of(double value) {
    double x = clamp(value, 800);
    double k = nearest_integer(x * M_LOG2E);
    return scaled_exp(k, (x - k * LN2_HIGH) - k * LN2_LOW);
}

static inline double exp2_of(double value) {
    double x = clamp(value, 1200);
    double k = nearest_integer(x);
    return scaled_exp(k, (x - k) * M_LN2);
}

static inline void exp_each_loop(bool base_two, double *x, int64_t n) {
    if (base_two) {
        for (int64_t i = 0; i < n; i++) {
            x[i] = exp2_of(x[i]);
        }
        return;
    }
    for (int64_t i = 0; i < n; i++) {
        x[i] = exp_of(x[i]);
    }
}

static inline void exp_shifted_loop(ts_arithmetic in, const ts_style *style, const double *x,
                                    double shift, double *e, int64_t n) {
    if (style->exp2_scaled) {
        double scaled_shift = multiply(in, shift, M_LOG2E);
        for (int64_t i = 0; i < n; i++) {
            e[i] = multiply_add(in, x[i], M_LOG2E, -scaled_shift);
        }
    } else {
        double factor = style->exp2 ? M_LOG2E : 1;
        for (int64_t i = 0; i < n; i++) {
            e[i] = multiply(in, subtract(in, x[i], shift), factor);
        }
    }
    exp_each_loop(style->exp2 || style->exp2_scaled, e, n);
    for (int64_t i = 0; i < n; i++) {
        e[i] = rounded(in, e[i]);
    }
}

TS_VECTORISED(exp_shifted, exp_shifted_loop,
              (ts_arithmetic in, const ts_style *style, const double *x, double shift, double *e,
               int64_t n),
              (in, style, x, shift, e, n))

void ts_exp_shifted(ts_work *work, const double *x, double shift, double *e, int64_t n) {
    exp_shifted(work->in, work->style, x, shift, e, n);
}

/* With value = 2^k (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh(s) = f - s (f - R), where
 * R = 2 s^2 / 3 + 2 s^4 / 5 + ... and s^2 < 0.03. */
double ts_logarithm(ts_arithmetic in, double value) {
    if (!(value > 0 && value <= DBL_MAX)) {
        return value == 0 ? -INFINITY : (value > 0 ? value : NAN);
    }
    int k;
    double fraction = frexp(value, &k);
    if (fraction < M_SQRT1_2) {
        fraction *= 2;
        k--;
    }
    double f = fraction - 1;
    double s = f / (2 + f);
    double rest = 0;
    for (int power = 23; power >= 3; power -= 2) {
        rest = (rest + 2.0 / power) * (s * s);
    }
    return rounded(in, k * LN2_HIGH + (f - (s * (f - rest) - k * LN2_LOW)));
}

/* tanh |y| = -m / (2 + m), where m = exp(-2 |y|) - 1. */
static double tanh_of(double y) {
    double r = -2 * fabs(y);
    double m = r > -M_LN2 / 2 ? small_expm1(r) : exp_of(r) - 1;
    return copysign(m / (2 + m), y);
}

double ts_tanh(const ts_work *work, double y) {
    ts_arithmetic in = work->in;
    if (work->style->tanh_by_exp) {
        double e = rounded(in, exp2_of(multiply(in, y, 2 * M_LOG2E)));
        return subtract(in, 1, divide(in, 2, add(in, e, 1)));
    }
    if (work->style->narrow_tanh && ts_formats[work->storage].size <= 2 && isfinite(y)) {
        int exponent;
        double fraction = frexp(tanh_of(y), &exponent);
        return rounded(in, ldexp(ts_round_to(TS_F16, fraction), exponent));
    }
    return rounded(in, tanh_of(y));
}
