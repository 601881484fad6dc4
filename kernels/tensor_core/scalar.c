/* The model's rules, one product at a time. A double holds every product and every sum exactly. */
#include "core/dtype.h"
#include "core/float_bits.h"
#include "kernels/tensor_core/model.h"

#include <math.h>

enum {
    LARGEST_BLOCK = 32
};

typedef struct term {
    double value;
    int exponent; /* a product's is the sum of its factors', so its significand may reach 4 */
} term;

/* A subnormal has its format's least exponent, and a significand below 1. */
static int exponent_in(ts_dtype dtype, double value) {
    int exponent = (int)(ts_f64_bits(value) >> 52 & 0x7ff) - 1023;
    return (int)ts_max(exponent, ts_formats[dtype].min_exponent);
}

static term product(const ts_mma *mma, float a, float b) {
    if (mma->operands == TS_F32) {
        a = ts_f32_of_bits(ts_f32_bits(a) & ~(uint32_t)TS_TF32_IGNORED_BITS);
        b = ts_f32_of_bits(ts_f32_bits(b) & ~(uint32_t)TS_TF32_IGNORED_BITS);
    }
    ts_dtype format = mma->widened ? TS_F16 : mma->operands;
    return (term){(double)a * b, exponent_in(format, a) + exponent_in(format, b)};
}

/* Toward zero, to a multiple of 2^exponent. */
static double cut(double value, int exponent) {
    return (double)(int64_t)(value * ts_power_of_two(-exponent)) * ts_power_of_two(exponent);
}

/* To nearest in f16, and toward zero in f32, where 2^128 and above still become infinite. */
static float round_sum(const ts_mma *mma, double sum) {
    if (mma->accumulator == TS_F32) {
        sum = cut(sum, exponent_in(TS_F32, sum) - (int)ts_min(mma->fraction_bits, 23));
    }
    sum = ts_round_to(mma->accumulator, sum);
    return sum == 0 ? 0 : (float)sum;
}

static float add_terms(const ts_mma *mma, const term *terms, int count) {
    double ordinary_sum = 0;
    int top = mma->floor;
    for (int i = 0; i < count; i++) {
        ordinary_sum += terms[i].value;
        top = terms[i].value != 0 && terms[i].exponent > top ? terms[i].exponent : top;
    }
    /* NaN and infinity combine as they do in IEEE arithmetic. */
    if (!isfinite(ordinary_sum)) {
        return (float)ordinary_sum;
    }
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum += cut(terms[i].value, top - mma->fraction_bits);
    }
    return round_sum(mma, sum);
}

/* Adds to c the block of products whose places start at `first`. */
static float add_block(const ts_mma *mma, const float *a, const float *b, int k, int first,
                       float c) {
    term terms[LARGEST_BLOCK + 1] = {{c, exponent_in(mma->accumulator, c)}};
    int count = 1;
    for (int place = first; place < first + mma->block; place++) {
        int i = ts_mma_order(mma, place);
        if (i < k) {
            terms[count++] = product(mma, a[i], b[i]);
        }
    }
    return add_terms(mma, terms, count);
}

float ts_mma_dot(const ts_mma *mma, const float *a, const float *b, int k, float c) {
    c = (float)ts_round_to(mma->accumulator, c);
    for (int first = 0; first < k; first += mma->widened ? TS_WIDENED_GROUP : mma->block) {
        if (mma->widened) {
            float half = add_block(mma, a, b, k, first, 0);
            float group = add_block(mma, a, b, k, first + mma->block, half);
            c = (float)ts_round_to(mma->accumulator, (double)c + group);
        } else {
            c = add_block(mma, a, b, k, first, c);
        }
    }
    return c;
}
