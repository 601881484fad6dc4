#include "kernels/ops/runs.h"

#include "core/float_bits.h"
#include "core/simd.h"

enum {
    LANES = 16, /* separate sums, enough to hide the latency of addition */
    BLOCK = 256 /* terms added plainly; the blocks' sums are added with compensation */
};

/* Left as a loop, this is vectorised, and its lanes then stay in registers. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name being declared. */
#define EACH_LANE(lane) _Pragma("GCC unroll 4") for (int lane = 0; lane < LANES; lane++)

/* With d = x - shift. */
typedef enum term_kind {
    PLAIN,     /* d */
    MAGNITUDE, /* |d| */
    SQUARE,    /* d^2 */
    PRODUCT    /* d y */
} term_kind;

TS_INLINE double term(term_kind kind, const double *x, double shift, const double *y, int64_t i) {
    double d = x[i] - shift;
    return kind == PLAIN ? d : kind == MAGNITUDE ? fabs(d) : d * (kind == SQUARE ? d : y[i]);
}

/* `count` is a positive multiple of LANES. */
TS_INLINE double sum_block(term_kind kind, const double *x, double shift, const double *y,
                           int64_t count) {
    double lanes[LANES];
    EACH_LANE(lane) {
        lanes[lane] = term(kind, x, shift, y, lane);
    }
    for (int64_t i = LANES; i < count; i += LANES) {
        EACH_LANE(lane) {
            lanes[lane] += term(kind, x, shift, y, i + lane);
        }
    }
    double sums[4];
#pragma GCC unroll 1
    for (int i = 0; i < 4; i++) {
        sums[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

TS_INLINE double sum_terms(term_kind kind, const double *x, double shift, const double *y,
                           int64_t count) {
    int64_t whole = count - count % LANES;
    ts_total total = {0};
    for (int64_t i = whole; i < count; i++) {
        total.sum += term(kind, x, shift, y, i);
    }
    for (int64_t i = 0; i < whole; i += BLOCK) {
        ts_total_add(&total, sum_block(kind, x + i, shift, y + i, ts_min(BLOCK, whole - i)));
    }
    return ts_total_value(total);
}

TS_INLINE void sum_kind(term_kind kind, const double *x, double shift, const double *y,
                        int64_t count, double *sum) {
    *sum = kind == PLAIN       ? sum_terms(PLAIN, x, shift, y, count)
           : kind == MAGNITUDE ? sum_terms(MAGNITUDE, x, shift, y, count)
           : kind == SQUARE    ? sum_terms(SQUARE, x, shift, y, count)
                               : sum_terms(PRODUCT, x, shift, y, count);
}

TS_VECTORISED(sum_any, sum_kind,
              (term_kind kind, const double *x, double shift, const double *y, int64_t count,
               double *sum),
              (kind, x, shift, y, count, sum))

static double sum_of(term_kind kind, const double *x, double shift, const double *y,
                     int64_t count) {
    double sum;
    sum_any(kind, x, shift, y, count, &sum);
    return sum;
}

double ts_run_sum(const double *x, int64_t count) {
    return sum_of(PLAIN, x, 0, x, count);
}

double ts_run_sum_abs(const double *x, int64_t count) {
    return sum_of(MAGNITUDE, x, 0, x, count);
}

double ts_run_dot(const double *x, const double *y, int64_t count) {
    return sum_of(PRODUCT, x, 0, y, count);
}

double ts_run_sum_about(const double *x, double shift, int64_t count) {
    return sum_of(PLAIN, x, shift, x, count);
}

double ts_run_squares_about(const double *x, double shift, int64_t count) {
    return sum_of(SQUARE, x, shift, x, count);
}

double ts_run_dot_about(const double *x, double shift, const double *y, int64_t count) {
    return sum_of(PRODUCT, x, shift, y, count);
}

TS_INLINE double max_terms(term_kind kind, const double *x, int64_t count, double least) {
    int64_t whole = count - count % LANES;
    double lanes[LANES];
    EACH_LANE(lane) {
        lanes[lane] = least;
    }
    for (int64_t i = 0; i < whole; i += LANES) {
        EACH_LANE(lane) {
            lanes[lane] = ts_larger(lanes[lane], term(kind, x, 0, x, i + lane));
        }
    }
    double tops[4];
#pragma GCC unroll 1
    for (int i = 0; i < 4; i++) {
        tops[i] =
            ts_larger(ts_larger(lanes[i + 12], lanes[i + 4]), ts_larger(lanes[i + 8], lanes[i]));
    }
    double best = ts_larger(ts_larger(tops[3], tops[1]), ts_larger(tops[2], tops[0]));
    for (int64_t i = whole; i < count; i++) {
        best = ts_larger(best, term(kind, x, 0, x, i));
    }
    return best;
}

TS_INLINE void max_kind(term_kind kind, const double *x, int64_t count, double *max) {
    *max =
        kind == PLAIN ? max_terms(PLAIN, x, count, -INFINITY) : max_terms(MAGNITUDE, x, count, 0);
}

TS_VECTORISED(max_any, max_kind, (term_kind kind, const double *x, int64_t count, double *max),
              (kind, x, count, max))

double ts_run_max(const double *x, int64_t count) {
    double max;
    max_any(PLAIN, x, count, &max);
    return max;
}

double ts_run_max_abs(const double *x, int64_t count) {
    double max;
    max_any(MAGNITUDE, x, count, &max);
    return max;
}

double ts_run_max_finite(const double *x, int64_t count) {
    double max = ts_run_max_abs(x, count);
    if (max == INFINITY) {
        max = 0;
        for (int64_t i = 0; i < count; i++) {
            max = isfinite(x[i]) ? ts_larger(max, fabs(x[i])) : max;
        }
    }
    return max;
}

bool ts_run_is_finite(const double *x, int64_t count) {
    if (isfinite(ts_run_sum(x, count))) {
        return true;
    }
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(x[i])) {
            return false;
        }
    }
    return true;
}

TS_INLINE void multiply_loop(const double *x, const double *y, int64_t count, double *product) {
    for (int64_t i = 0; i < count; i++) {
        product[i] = x[i] * y[i];
    }
}

TS_VECTORISED(multiply, multiply_loop,
              (const double *x, const double *y, int64_t count, double *product),
              (x, y, count, product))

void ts_run_multiply(const double *x, const double *y, int64_t count, double *product) {
    multiply(x, y, count, product);
}

TS_INLINE void add_loop(const double *x, int64_t count, double *sum) {
    for (int64_t i = 0; i < count; i++) {
        sum[i] += x[i];
    }
}

TS_VECTORISED(add, add_loop, (const double *x, int64_t count, double *sum), (x, count, sum))

void ts_run_add(const double *x, int64_t count, double *sum) {
    add(x, count, sum);
}

TS_INLINE void fill_loop(double *x, int64_t count, double value) {
    for (int64_t i = 0; i < count; i++) {
        x[i] = value;
    }
}

TS_VECTORISED(fill, fill_loop, (double *x, int64_t count, double value), (x, count, value))

void ts_run_fill(double *x, int64_t count, double value) {
    fill(x, count, value);
}

TS_INLINE void affine_loop(const double *x, double shift, double factor, int64_t count, double *y) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = (x[i] - shift) * factor;
    }
}

TS_VECTORISED(affine, affine_loop,
              (const double *x, double shift, double factor, int64_t count, double *y),
              (x, shift, factor, count, y))

void ts_run_affine(const double *x, double shift, double factor, int64_t count, double *y) {
    affine(x, shift, factor, count, y);
}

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

TS_INLINE double exp_of_rest(double z, double shifted) {
    double k = shifted - integers;
    return 1 + expm1_near_zero(fma(k, -log2_low, fma(k, -log2_high, z)));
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

TS_VECTORISED(exp_run, exp_loop, (const double *x, double shift, int64_t count, double *y),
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
