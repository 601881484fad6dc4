#include "kernels/ops/runs.h"

#include "core/float_bits.h"
#include "core/simd.h"

enum {
    LANES = 16, /* separate sums: enough to hide the latency of addition on every path */
    BLOCK = 256 /* terms added plainly; the blocks' sums are added with compensation */
};

typedef enum term_kind {
    PLAIN,
    MAGNITUDE,
    PRODUCT,
    PRODUCT_MAGNITUDE
} term_kind;

TS_INLINE double term(term_kind kind, const double *x, const double *y, int64_t i) {
    double value = kind == PRODUCT || kind == PRODUCT_MAGNITUDE ? x[i] * y[i] : x[i];
    return kind == MAGNITUDE || kind == PRODUCT_MAGNITUDE ? fabs(value) : value;
}

/* `count` is a multiple of LANES. */
TS_INLINE double sum_block(term_kind kind, const double *x, const double *y, int64_t count) {
    double lanes[LANES] = {0};
    for (int64_t i = 0; i < count; i += LANES) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            lanes[lane] += term(kind, x, y, i + lane);
        }
    }
    double quarters[4];
    for (int i = 0; i < 4; i++) {
        quarters[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    }
    return (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
}

TS_INLINE double sum_terms(term_kind kind, const double *x, const double *y, int64_t count) {
    int64_t whole = count - count % LANES;
    ts_total total = {0};
    for (int64_t i = whole; i < count; i++) {
        total.sum += term(kind, x, y, i);
    }
    for (int64_t i = 0; i < whole; i += BLOCK) {
        ts_total_add(&total, sum_block(kind, x + i, y + i, ts_min(BLOCK, whole - i)));
    }
    return ts_total_value(total);
}

TS_INLINE void sum_kind(term_kind kind, const double *x, const double *y, int64_t count,
                        double *sum) {
    *sum = kind == PLAIN       ? sum_terms(PLAIN, x, y, count)
           : kind == MAGNITUDE ? sum_terms(MAGNITUDE, x, y, count)
           : kind == PRODUCT   ? sum_terms(PRODUCT, x, y, count)
                               : sum_terms(PRODUCT_MAGNITUDE, x, y, count);
}

TS_VECTORISED(sum_any, sum_kind,
              (term_kind kind, const double *x, const double *y, int64_t count, double *sum),
              (kind, x, y, count, sum))

static double sum_of(term_kind kind, const double *x, const double *y, int64_t count) {
    double sum;
    sum_any(kind, x, y, count, &sum);
    return sum;
}

double ts_run_sum(const double *x, int64_t count) {
    return sum_of(PLAIN, x, x, count);
}

double ts_run_sum_abs(const double *x, int64_t count) {
    return sum_of(MAGNITUDE, x, x, count);
}

double ts_run_dot(const double *x, const double *y, int64_t count) {
    return sum_of(PRODUCT, x, y, count);
}

double ts_run_dot_abs(const double *x, const double *y, int64_t count) {
    return sum_of(PRODUCT_MAGNITUDE, x, y, count);
}

TS_INLINE double larger(double candidate, double best) {
    return candidate > best ? candidate : best;
}

TS_INLINE double max_terms(term_kind kind, const double *x, int64_t count, double least) {
    int64_t whole = count - count % LANES;
    double lanes[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        lanes[lane] = least;
    }
    for (int64_t i = 0; i < whole; i += LANES) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            lanes[lane] = larger(term(kind, x, x, i + lane), lanes[lane]);
        }
    }
    double best = least;
    for (int lane = 0; lane < LANES; lane++) {
        best = larger(lanes[lane], best);
    }
    for (int64_t i = whole; i < count; i++) {
        best = larger(term(kind, x, x, i), best);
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
            max = isfinite(x[i]) ? larger(fabs(x[i]), max) : max;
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

/* exp(r) for |r| <= log(2)/2, by Taylor's series to r^13: the next term is under 2^-57. */
TS_INLINE double exp_near_zero(double r) {
    double r2 = r * r;
    double r4 = r2 * r2;
    double low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
    double middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
    double high =
        (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600 + r * (1. / 6227020800));
    return 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
}

/* exp(x) = 2^k exp(x - k log 2). 2^k is applied in two halves, so that subnormals come out right.
 * Masked scores are common, and some processors underflow slowly, so they never get that far. */
TS_INLINE double exponential(double x) {
    const double integers = 0x1.8p52; /* adding it rounds to an integer, in the low bits */
    double inside = x < -746 ? 0 : x > 710 ? 710 : x;
    double shifted = inside * 0x1.71547652b82fep0 + integers;
    double k = shifted - integers;
    double value = exp_near_zero((inside - k * log2_high) - k * log2_low);
    uint64_t twice_biased = (ts_f64_bits(shifted) + 2046) & 0xfff;
    uint64_t half = twice_biased >> 1;
    value = value * ts_f64_of_bits(half << 52) * ts_f64_of_bits((twice_biased - half) << 52);
    return x < -746 ? 0 : value;
}

TS_INLINE void exp_loop(const double *x, double shift, int64_t count, double *y) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = exponential(x[i] - shift);
    }
}

TS_VECTORISED(exp_run, exp_loop, (const double *x, double shift, int64_t count, double *y),
              (x, shift, count, y))

void ts_run_exp(const double *x, double shift, int64_t count, double *y) {
    exp_run(x, shift, count, y);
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
