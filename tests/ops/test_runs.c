/* The references' own exp, log, sums and products. */
#include "core/dtype.h"
#include "core/random.h"
#include "kernels/ops/product.h"
#include "kernels/ops/runs.h"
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

TEST(the_ordered_product_is_the_plain_loop_bit_for_bit) {
    enum {
        M = 7,
        N = 19,
        K = 300
    };
    static double a[M * K], b[K * N], c[M * N];
    ts_random random = ts_random_start(2, 0);
    for (int i = 0; i < K * N; i++) {
        a[i % (M * K)] = ts_random_unit(&random);
        b[i] = ts_random_unit(&random) - 0.5;
    }
    for (unsigned form = 0; form < TS_ADD_TO_C; form++) {
        ts_product_in_order(form, M, N, K, a, b, c);
        for (int at = 0; at < M * N; at++) {
            int i = at / N;
            int j = at % N;
            double sum = 0;
            for (int l = 0; l < K; l++) {
                sum = fma(a[form & TS_A_TRANSPOSED ? l * M + i : i * K + l],
                          b[form & TS_B_TRANSPOSED ? j * K + l : l * N + j], sum);
            }
            assert_true(c[at] == sum);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_log_and_tanh_are_as_accurate_as_they_claim),
        cmocka_unit_test(a_long_sum_does_not_drift),
        cmocka_unit_test(the_ordered_product_is_the_plain_loop_bit_for_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
