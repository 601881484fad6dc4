/* Fills against their distributions' mathematics. */
#include "cases/fill.h"
#include "core/simd.h"
#include "tests/support/check.h"

enum {
    ROWS = 400,
    COLS = 501,
    COUNT = ROWS * COLS
};

static double values[COUNT];

static void fill_values(const char *text, ts_dtype dtype, uint64_t seed, int stream) {
    ts_error error = {0};
    ts_arena arena = {0};
    ts_fill fill;
    CHECK_OK(ts_fill_parse(text, &fill, &error));
    ts_tensor shape = {.dtype = dtype, .rank = 2, .shape = {ROWS, COLS}};
    ts_tensor tensor = ts_tensor_new_like(&shape, &arena);
    ts_fill_tensor(&fill, seed, stream, &tensor, &arena);
    ts_load_f64(dtype, tensor.data, 0, COUNT, values);
    ts_arena_free(&arena);
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double normal_3_2(double x) {
    return erfc((3 - x) / 2 / sqrt(2)) / 2;
}

static double uniform_9(double x) {
    return (x + 9) / 18;
}

static double cauchy(double x) {
    return 0.5 + atan(x) / M_PI;
}

/* Kolmogorov and Smirnov's test, at a level of 1e-3. */
static void check_distribution(double (*cdf)(double)) {
    qsort(values, COUNT, sizeof *values, compare);
    double distance = 0;
    for (int i = 0; i < COUNT; i++) {
        distance = fmax(distance, fabs(cdf(values[i]) - (i + 0.5) / COUNT));
    }
    CHECK(distance < 1.95 / sqrt(COUNT), "the distance is %g", distance);
}

static int count_of(double value) {
    int count = 0;
    for (int i = 0; i < COUNT; i++) {
        count += same_value(values[i], value);
    }
    return count;
}

static void check_count(int count, double chance) {
    double expected = COUNT * chance;
    CHECK(fabs(count - expected) < 4.5 * sqrt(expected), "%d, where %g were expected", count,
          expected);
}

TEST(continuous_distributions) {
    fill_values("normal(3,2)", TS_F32, 1, 0);
    int far = 0;
    for (int i = 0; i < COUNT; i++) {
        far += fabs(values[i] - 3) > 6;
    }
    check_count(far, erfc(3 / sqrt(2)));
    check_distribution(normal_3_2);
    fill_values("normal(std=2,mean=3)", TS_F64, 2, 0);
    assert_true(values[0] != (float)values[0]);
    check_distribution(normal_3_2);
    fill_values("uniform(-9,9)", TS_F32, 3, 0);
    check_distribution(uniform_9);
    fill_values("cauchy", TS_F32, 4, 0);
    check_distribution(cauchy);
}

TEST(elements_and_operands_are_independent) {
    static double other[COUNT];
    fill_values("normal", TS_F32, 5, 1);
    memcpy(other, values, sizeof other);
    fill_values("normal", TS_F32, 5, 0);
    for (int lag = 0; lag <= 64; lag++) {
        double products = 0;
        double squares = 0;
        for (int i = lag; i < COUNT; i++) {
            double partner = lag == 0 ? other[i] : values[i - lag];
            products += values[i] * partner;
            squares += (values[i] * values[i] - 1) * (partner * partner - 1) / 2;
        }
        CHECK(fmax(fabs(products), fabs(squares)) < 4.5 * sqrt(COUNT), "at lag %d", lag);
    }
}

TEST(discrete_distributions_reach_both_ends_evenly) {
    fill_values("integers(-2,2)", TS_BF16, 6, 0);
    for (int value = -2; value <= 2; value++) {
        check_count(count_of(value), 0.2);
    }
    fill_values("powers(-2,0)", TS_F16, 7, 0);
    assert_int_equal(count_of(0.25) + count_of(0.5) + count_of(1), COUNT);
    check_count(count_of(1), 1.0 / 3);
    fill_values("neighbours(100,1)", TS_BF16, 8, 0);
    assert_int_equal(count_of(100) + count_of(100.5), COUNT);
    check_count(count_of(100), 0.5);
}

TEST(values_saturate_and_specials_land_where_they_are_sent) {
    fill_values("normal(1e6,1,sign=negative)", TS_E4M3, 9, 0);
    assert_int_equal(count_of(-448), COUNT);
    static const struct {
        const char *fill;
        int count;
    } places[] = {
        {"constant(0,special=nan)", 1},
        {"constant(0,special=nan,where=one-per-row)", ROWS},
        {"constant(0,special=nan,where=one-row)", COLS},
        {"constant(0,special=nan,where=all-but-one)", COUNT - ROWS},
        {"constant(0,special=nan,where=above-diagonal)", COUNT - ROWS * (ROWS + 1) / 2},
    };
    for (int i = 0; i < TS_COUNT(places); i++) {
        fill_values(places[i].fill, TS_F16, 10, 0);
        assert_int_equal(count_of(NAN), places[i].count);
    }
    fill_values("normal(0,1,order=falling-rows)", TS_F32, 11, 0);
    for (int i = 1; i < COUNT; i++) {
        assert_true(i % COLS == 0 ? values[i] > values[i - 1] : values[i] <= values[i - 1]);
    }
}

TEST(every_path_gives_the_same_bits) {
    static const char *const fills[] = {"normal(0.1,3)", "uniform(-9,9)", "integers(-7,900)",
                                        "cauchy"};
    static double first[COUNT];
    for (int i = 0; i < TS_COUNT(fills) * 4; i++) {
        for (ts_simd path = 0; path < TS_SIMD_COUNT && ts_simd_available(path); path++) {
            ts_simd_force(path);
            fill_values(fills[i / 4], (ts_dtype)(i % 4), 12, 3);
            if (path == 0) {
                memcpy(first, values, sizeof first);
            }
            assert_memory_equal(first, values, sizeof first);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(continuous_distributions),
        cmocka_unit_test(elements_and_operands_are_independent),
        cmocka_unit_test(discrete_distributions_reach_both_ends_evenly),
        cmocka_unit_test(values_saturate_and_specials_land_where_they_are_sent),
        cmocka_unit_test(every_path_gives_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
