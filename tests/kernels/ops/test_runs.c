/* The references' own exp, log, sums and products. */
#include "core/dtype.h"
#include "core/random.h"
#include "core/simd.h"
#include "kernels/ops/math/gemm.h"
#include "kernels/ops/math/vector.h"
#include "tests/support/check.h"

#include <mpfr.h>

static double ulps_from(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t), double x, double got) {
    MPFR_DECL_INIT(exact, 120);
    mpfr_set_d(exact, x, MPFR_RNDN);
    function(exact, exact, MPFR_RNDN);
    double nearest = mpfr_get_d(exact, MPFR_RNDN);
    if (same_value(nearest, got)) {
        return 0;
    }
    mpfr_sub_d(exact, exact, got, MPFR_RNDN);
    mpfr_div_d(exact, exact, ts_ulp(TS_F64, nearest), MPFR_RNDN);
    return fabs(mpfr_get_d(exact, MPFR_RNDN));
}

static int sech_squared(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_sech(y, x, rounding);
    return mpfr_sqr(y, y, rounding);
}

static void check_functions_at(double x) {
    double y, slope;
    ts_run_tanh(&x, 1, 1, &y, &slope);
    CHECK(ulps_from(mpfr_tanh, x, y) <= 5, "tanh(%a) is %a", x, y);
    CHECK(ulps_from(sech_squared, x, slope) <= 5, "the slope of tanh(%a) is %a", x, slope);
    ts_run_exp(&x, 0, 1, &y);
    CHECK(ulps_from(mpfr_exp, x, y) <= 1.1, "exp(%a) is %a", x, y);
    CHECK(ulps_from(mpfr_log, x, ts_log(x)) <= 1, "log(%a) is %a", x, ts_log(x));
    CHECK(ulps_from(mpfr_log1p, x, ts_log1p(x)) <= 2, "log1p(%a) is %a", x, ts_log1p(x));
}

TEST(exp_log_and_tanh_are_as_accurate_as_they_claim) {
    static const double edges[] = {0,      1,      -1,     NAN,    INFINITY,  -INFINITY,
                                   709.78, 709.79, -745.1, -745.2, 0x1p-1074, 1e308};
    for (int i = 0; i < TS_COUNT(edges); i++) {
        check_functions_at(edges[i]);
    }
    ts_random random = ts_random_start(1, 0);
    for (int i = 0; i < 20000; i++) {
        double unit = 2 * ts_random_unit(&random) - 1;
        check_functions_at(750 * unit);
        check_functions_at(2 * unit);
        check_functions_at(ldexp(unit, (int)ts_random_between(&random, -1074, 1023)));
    }
}

/* A run whose results are all normal or 0 takes another way, so some stop short of the others. */
static void draw_exponents(ts_random *random, int count, double *x) {
    static const double edges[] = {-INFINITY, -1e300, -745.6, NAN, INFINITY, 1e300, 710.3, -744.6};
    double reach = ts_random_chance(random, 0.3) ? 760 : 680 + 40 * ts_random_unit(random);
    int64_t kinds = ts_random_between(random, 1, TS_COUNT(edges));
    for (int i = 0; i < count; i++) {
        double usual = (2 * ts_random_unit(random) - 1) * (i % 2 ? reach : 5);
        x[i] = ts_random_chance(random, 0.05) ? edges[i % kinds] : usual;
    }
}

TEST(exp_has_the_same_bits_on_every_path_and_stays_in_its_run) {
    enum {
        ROOM = 300
    };
    ts_random random = ts_random_start(3, 0);
    ts_simd best = ts_simd_path;
    for (int trial = 0; trial < 4 * ROOM; trial++) {
        int count = trial % ROOM;
        double x[ROOM];
        double y[TS_SIMD_COUNT][ROOM] = {0};
        draw_exponents(&random, ROOM, x);
        for (ts_simd path = 0; path <= best; path++) {
            ts_simd_force(path);
            ts_run_exp(x, 0.5, count, y[path]);
            for (int i = 0; i < ROOM; i++) {
                CHECK(same_value(y[path][i], i < count ? y[0][i] : 0), "exp(%a - 0.5)", x[i]);
            }
        }
    }
}

/* Small whole numbers add exactly, in any order. */
TEST(the_paired_sums_follow_their_formulas) {
    double x[600];
    double y[600];
    ts_two_sums moments = {0};
    ts_two_sums weighted = {0};
    for (int i = 0; i < TS_COUNT(x); i++) {
        x[i] = i % 17;
        y[i] = i % 7 - 2;
        moments = (ts_two_sums){moments.first + x[i] - 3, moments.second + (x[i] - 3) * (x[i] - 3)};
        weighted = (ts_two_sums){weighted.first + y[i], weighted.second + (x[i] - 3) * y[i]};
        ts_two_sums got = ts_run_moments_about(x, 3, i + 1);
        assert_true(got.first == moments.first && got.second == moments.second);
        got = ts_run_weighted_about(x, 3, y, i + 1);
        assert_true(got.first == weighted.first && got.second == weighted.second);
    }
}

TEST(a_sum_starts_from_plus_zero_at_every_length) {
    double x[300];
    for (int i = 0; i < TS_COUNT(x); i++) {
        x[i] = -0.0;
        assert_true(same_value(ts_run_sum(x, i + 1), 0));
    }
}

/* One after another, these terms would lose 1e-11 of their sum. */
TEST(a_long_sum_does_not_drift) {
    enum {
        COUNT = 1000003
    };
    static double x[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = 0.1;
    }
    assert_true(fabs(ts_run_sum(x, COUNT) / (0.1 * COUNT) - 1) < 22 * 0x1p-53);
}

/* The formula of gemm.h, for one element. */
static double plain_product(unsigned form, const int64_t size[3], const double *a, const double *b,
                            int64_t at, double c) {
    int64_t m = size[0];
    int64_t n = size[1];
    int64_t k = size[2];
    c = form & TS_ADD_TO_C ? c : 0;
    for (int64_t first = 0; first < k; first += TS_PRODUCT_BLOCK) {
        double sum = 0;
        for (int64_t l = first; l < ts_min(k, first + TS_PRODUCT_BLOCK); l++) {
            sum = fma(a[form & TS_A_TRANSPOSED ? l * m + at / n : at / n * k + l],
                      b[form & TS_B_TRANSPOSED ? at % n * k + l : l * n + at % n], sum);
        }
        c += sum;
    }
    return c;
}

static double *random_run(ts_random *random, int64_t count) {
    double *x = test_malloc((size_t)count * sizeof *x + 1);
    for (int64_t i = 0; i < count; i++) {
        x[i] = ts_random_unit(random) - 0.5;
    }
    return x;
}

static void check_product(unsigned form, const int64_t size[3], ts_random *random) {
    int64_t count = size[0] * size[1];
    double *a = random_run(random, size[0] * size[2]);
    double *b = random_run(random, size[2] * size[1]);
    ts_random again = *random;
    double *before = random_run(&again, count);
    double *c = random_run(random, count);
    ts_product(form, size[0], size[1], size[2], a, b, c);
    for (int64_t at = 0; at < count; at++) {
        assert_true(c[at] == plain_product(form, size, a, b, at, before[at]));
    }
    test_free(a);
    test_free(b);
    test_free(before);
    test_free(c);
}

TEST(a_product_is_the_plain_loop_bit_for_bit) {
    /* Every kind of patch and edge, several blocks and bands, and the sizes that use no panel. */
    const int64_t sizes[][3] = {{9, 75, 302}, {391, 33, 5}, {6, 64, 128}, {1, 1, 300},
                                {3, 4, 5},    {4, 40, 0},   {0, 40, 9},   {7, 3, 129}};
    ts_random random = ts_random_start(2, 0);
    ts_simd best = ts_simd_path;
    for (ts_simd path = 0; path <= best; path++) {
        ts_simd_force(path);
        for (int i = 0; i < TS_COUNT(sizes) * 2 * TS_ADD_TO_C; i++) {
            check_product((unsigned)(i / TS_COUNT(sizes)), sizes[i % TS_COUNT(sizes)], &random);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_log_and_tanh_are_as_accurate_as_they_claim),
        cmocka_unit_test(exp_has_the_same_bits_on_every_path_and_stays_in_its_run),
        cmocka_unit_test(the_paired_sums_follow_their_formulas),
        cmocka_unit_test(a_sum_starts_from_plus_zero_at_every_length),
        cmocka_unit_test(a_long_sum_does_not_drift),
        cmocka_unit_test(a_product_is_the_plain_loop_bit_for_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
