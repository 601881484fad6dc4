/* The tensor-core model: its rules on sums worked by hand, and the fast code against the plain. */
#include "core/dtype.h"
#include "core/random.h"
#include "core/simd.h"
#include "kernels/tensor_core/model.h"
#include "tests/support/check.h"

#include <float.h>

typedef struct example {
    const char *rule;
    ts_card card;
    ts_dtype operands, accumulator;
    float a[5], b[5], c;
    float wanted;
} example;

/* clang-format off */
static const example examples[] = {
    {"terms below 2^(E-F) vanish one by one", TS_V100, TS_F16, TS_F32,
     {0x1p-12F, 0x1p-12F}, {0x1p-12F, 0x1p-12F}, 1, 1},
    {"one more bit keeps them", TS_A100, TS_F16, TS_F32,
     {0x1p-12F, 0x1p-12F}, {0x1p-12F, 0x1p-12F}, 1, 1 + 0x1p-23F},
    {"a negative term is cut toward zero", TS_A100, TS_F16, TS_F32, {-0x1p-13F}, {0x1p-12F}, 1, 1},
    {"the sum is rounded toward zero", TS_H100, TS_F16, TS_F32,
     {-0x1p-13F}, {0x1p-12F}, 1, 1 - 0x1p-24F},
    {"a product is not renormalised", TS_V100, TS_F16, TS_F32,
     {1.5F, -1.5F, 0x1p-12F}, {1.5F, 1.5F, 0x1p-11F}, 0, 0x1p-23F},
    {"a subnormal aligns as if normal", TS_V100, TS_F16, TS_F32,
     {0x1p-24F}, {1}, 0x1p-38F, 0x1p-24F},
    {"the fifth product is in the next block", TS_V100, TS_F16, TS_F32,
     {256, -256, 0, 0, 0x1p-10F}, {256, 256, 0, 0, 0x1p-10F}, 0, 0x1p-20F},
    {"or in the same one", TS_A100, TS_F16, TS_F32,
     {256, -256, 0, 0, 0x1p-10F}, {256, 256, 0, 0, 0x1p-10F}, 0, 0},
    {"f16 rounds to nearest", TS_H100, TS_F16, TS_F16, {3}, {0x1p-12F}, 1, 1 + 0x1p-10F},
    {"and ties to even", TS_H100, TS_F16, TS_F16, {2}, {0x1p-12F}, 1, 1},
    {"fp8 keeps 13 bits", TS_ADA, TS_E5M2, TS_F32, {3}, {0x1p-14F}, 1, 1 + 0x1p-13F},
    {"widened fp8 adds c to nearest", TS_H100, TS_E5M2, TS_F32,
     {3 * 0x1p-12F}, {0x1p-13F}, 1, 1 + 0x1p-23F},
    {"tf32 ignores 13 bits", TS_A100, TS_F32, TS_F32, {1 + 0x1.ffp-11F}, {1}, 0, 1},
    {"products cannot overflow", TS_A100, TS_BF16, TS_F32,
     {0x1p100F, -0x1p100F}, {0x1p100F, 0x1p100F}, 0, 0},
    {"sums can", TS_A100, TS_BF16, TS_F32, {0x1p52F}, {0x1p52F}, FLT_MAX, INFINITY},
    {"but only from 2^128", TS_A100, TS_BF16, TS_F32, {0x1p52F}, {0x1p51F}, FLT_MAX, FLT_MAX},
    {"subnormal sums are kept", TS_H100, TS_BF16, TS_F32, {0x1p-70F}, {0x1p-79F}, 0, 0x1p-149F},
    {"the floor is 2^-132", TS_A100, TS_BF16, TS_F32,
     {0x1p-70F, -0x1p-78F}, {0x1p-78F, 0x1p-79F}, 0, 0x1p-148F},
    {"an H100's is lower", TS_H100, TS_BF16, TS_F32,
     {0x1p-70F, -0x1p-78F}, {0x1p-78F, 0x1p-79F}, 0, 0x1p-149F},
    {"a zero sum is positive", TS_H100, TS_F16, TS_F32, {-0.0F}, {1}, -0.0F, 0},
    {"zero times infinity", TS_H100, TS_F16, TS_F32, {0}, {INFINITY}, 1, NAN},
    {"opposed infinities", TS_H100, TS_F16, TS_F32, {1}, {INFINITY}, -INFINITY, NAN},
    {"one infinity", TS_H100, TS_F16, TS_F32, {-1, 5}, {INFINITY, 5}, 1, -INFINITY},
};
/* clang-format on */

TEST(the_rules_give_sums_worked_by_hand) {
    for (const example *it = examples; it < examples + TS_COUNT(examples); it++) {
        ts_mma mma;
        assert_true(ts_mma_find(it->card, false, it->operands, it->accumulator, &mma));
        float sum = ts_mma_dot(&mma, it->a, it->b, TS_COUNT(it->a), it->c);
        CHECK(same_value(sum, it->wanted), "%s: %a, not %a", it->rule, sum, it->wanted);
    }
}

typedef struct spread {
    int centre, width; /* of the exponents */
    double zeros, specials;
    bool saturated; /* positive, with the largest significand: the sums that overflow 32 bits */
} spread;

static spread draw_spread(ts_dtype dtype, ts_random *random) {
    const ts_format *format = &ts_formats[dtype];
    int lowest = format->min_exponent - format->fraction_bits;
    int highest = ilogb(format->largest);
    bool extreme = ts_random_chance(random, 0.5);
    return (spread){
        .centre = extreme ? (int)ts_random_between(random, lowest, highest) : 0,
        .width = (int)ts_random_between(random, 0, 1 << ts_random_between(random, 0, 5)),
        .zeros = ts_random_chance(random, 0.3) ? ts_random_unit(random) : 0,
        .specials = ts_random_chance(random, 0.2) ? 0.01 : 0,
    };
}

static void draw_values(ts_dtype dtype, spread how, int count, float *values, ts_random *random) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; i < count; i++) {
        int exponent = how.centre + (int)ts_random_between(random, -how.width, how.width);
        double value = ldexp(4 * ts_random_unit(random) - 2, exponent);
        value = ts_random_chance(random, how.zeros) ? 0 * value : value;
        value = ts_random_chance(random, how.specials) ? specials[i % 3] : value;
        values[i] = (float)ts_round_to(dtype, how.saturated ? 2 - ts_ulp(dtype, 1) : value);
    }
}

enum {
    AREA = TS_MMA_SIDE * TS_MMA_SIDE
};

static void compare_with_scalar(const ts_mma *mma, const ts_mma_product *p, const float *start) {
    memcpy(p->c, start, (size_t)p->m * (size_t)p->pitch * sizeof(float));
    ts_mma_multiply_add(mma, p);
    for (int at = 0; at < p->m * p->pitch; at++) {
        int i = at / p->pitch;
        int j = at % p->pitch;
        float a[TS_MMA_SIDE], b[TS_MMA_SIDE];
        for (int k = 0; k < p->k; k++) {
            a[k] = p->a[i * p->a_row_step + k * p->a_col_step];
            b[k] = p->b[k * p->pitch + j];
        }
        float wanted = j < p->n ? ts_mma_dot(mma, a, b, p->k, start[at]) : p->c[at];
        CHECK(same_value(p->c[at], wanted), "%s into %s, N %d, k %d, c %a: %a, not %a",
              ts_formats[mma->operands].name, ts_formats[mma->accumulator].name, mma->block, p->k,
              start[at], p->c[at], wanted);
    }
}

static void check_random_product(const ts_mma *mma, ts_random *random) {
    static float a[AREA], b[AREA], c[AREA], start[AREA];
    int m = (int)ts_random_between(random, 1, 4);
    int n = (int)ts_random_between(random, 1, ts_random_chance(random, 0.8) ? 20 : TS_MMA_SIDE);
    int k = (int)ts_random_between(random, 1, TS_MMA_SIDE);
    int pitch = (int)ts_align_up((size_t)n, TS_MMA_LANES);
    bool turned = ts_random_chance(random, 0.5);
    ts_mma_product product = {m, n, k, pitch, a, turned ? 1 : k, turned ? m : 1, b, c};
    spread of_a = draw_spread(mma->operands, random);
    spread of_b = draw_spread(mma->operands, random);
    spread of_c = draw_spread(TS_F32, random);
    of_c.centre = ts_random_chance(random, 0.7) ? of_a.centre + of_b.centre : of_c.centre;
    of_a.saturated = of_b.saturated = ts_random_chance(random, 0.05);
    draw_values(mma->operands, of_a, m * k, a, random);
    draw_values(mma->operands, of_b, k * pitch, b, random);
    draw_values(TS_F32, of_c, m * pitch, start, random);
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        if (ts_simd_available(path)) {
            ts_simd_force(path);
            compare_with_scalar(mma, &product, start);
        }
    }
}

static void for_each_instruction(void (*check)(const ts_mma *mma, void *context), void *context) {
    int instructions = 0;
    for (ts_card card = TS_V100; card <= TS_B200; card++) {
        for (ts_dtype operands = 0; operands < TS_I64; operands++) {
            for (int choice = 0; choice < 4; choice++) {
                ts_mma mma;
                if (ts_mma_find(card, choice / 2, operands, choice % 2 ? TS_F16 : TS_F32, &mma)) {
                    check(&mma, context);
                    instructions++;
                }
            }
        }
    }
    /* V100 has 2, A100 4, Ada and B200 8 each, and H100 8 of each kind. */
    assert_int_equal(instructions, 38);
}

static void check_random_products(const ts_mma *mma, void *random) {
    for (int i = 0; i < 300; i++) {
        check_random_product(mma, random);
    }
}

TEST(the_vectorised_model_equals_the_scalar_one) {
    ts_random random = ts_random_start(1, 0);
    for_each_instruction(check_random_products, &random);
}

/* A product of two significands is under 4, so scaled by 2^(F - E) it is under 2^(F + 2). */
static void check_fit(const ts_mma *mma, void *unused) {
    (void)unused;
    int N = mma->block;
    int F = mma->fraction_bits;
    double term = ldexp(1, F + 2);
    CHECK(N == 4 || N == 8 || N == 16 || N == 32, "there is no loop for N %d", N);
    CHECK(F > 0 && term <= 0x1p27, "F %d: the room for c, and short blocks, assume 1 to 25", F);
    CHECK(N * term <= 0x1p31, "N %d, F %d: a block's sum can overflow 32 bits", N, F);
    CHECK(!mma->widened || 2 * N == TS_WIDENED_GROUP, "N %d: a widened group is two blocks", N);
}

TEST(every_instruction_fits_the_vectorised_model) {
    for_each_instruction(check_fit, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_give_sums_worked_by_hand),
        cmocka_unit_test(every_instruction_fits_the_vectorised_model),
        cmocka_unit_test(the_vectorised_model_equals_the_scalar_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
