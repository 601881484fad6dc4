/* The tests of kernels/fused/primitives/real.h against MPFR, for the width that the including file
 * chose. */
#ifndef TS_TESTS_KERNELS_FUSED_REAL_ACCURACY_H
#define TS_TESTS_KERNELS_FUSED_REAL_ACCURACY_H

#include "core/dtype.h"
#include "core/random.h"
#include "kernels/fused/primitives/phases.h"
#include "tests/support/check.h"

#include <mpfr.h>
#include <stdio.h>

enum {
    SAMPLES = 100000
};

static double ulps_from(int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t), real x, real got) {
    MPFR_DECL_INIT(value, 100);
    mpfr_set_d(value, x, MPFR_RNDN);
    exact(value, value, MPFR_RNDN);
    double nearest = ts_round_to(TS_REAL_DTYPE, mpfr_get_d(value, MPFR_RNDN));
    if (!isfinite(nearest)) {
        return same_value(got, nearest) ? 0 : INFINITY;
    }
    double ulp = ts_ulp(TS_REAL_DTYPE, mpfr_get_d(value, MPFR_RNDZ));
    mpfr_sub_d(value, value, got, MPFR_RNDN);
    mpfr_div_d(value, value, ulp, MPFR_RNDN);
    return isnan(got) ? INFINITY : fabs(mpfr_get_d(value, MPFR_RNDN));
}

static real any_real(ts_random *random) {
    return real_of_bits((real_bits)ts_random_bits(random));
}

TEST(exp_is_within_one_ulp) {
    ts_random random = ts_random_start(1, 0);
    double worst = 0;
    for (int i = 0; i < SAMPLES; i++) {
        real x = i % 10 ? (real)((2 * ts_random_unit(&random) - 1) * (EXP_LIMIT + 2))
                        : any_real(&random);
        worst = fmax(worst, ulps_from(mpfr_exp, x, real_exp(x)));
    }
    printf("exp: at most %.3f ulp\n", worst);
    assert_true(worst <= 1);
}

/* Runs with no extreme value take another way, so some reach only part of the way to the limit. */
static void check_exp_each(int count, ts_random *random) {
    const real edges[] = {REAL_NAN, REAL_INFINITY, -REAL_INFINITY, REAL_MAX, -REAL_MAX};
    double reach = (EXP_LIMIT + 2) * fmin(1, 0.75 + 0.4 * ts_random_unit(random));
    double edge_share = ts_random_chance(random, 0.5) ? 0.05 : 0;
    per_thread x;
    per_thread y;
    for (int t = 0; t < TS_MAX_THREADS; t++) {
        real usual = (real)((2 * ts_random_unit(random) - 1) * reach);
        x[t] = y[t] = ts_random_chance(random, edge_share) ? edges[t % TS_COUNT(edges)] : usual;
    }
    exp_each(y, count, 0.25F, 0.7F);
    for (int t = 0; t < TS_MAX_THREADS; t++) {
        real expected = t < count ? real_exp(x[t] - 0.25F) * 0.7F : x[t];
        CHECK(same_value(y[t], expected), "thread %d of %d, at %a", t, count, (double)x[t]);
    }
}

TEST(exp_each_is_real_exp_for_each_thread_and_no_other) {
    ts_random random = ts_random_start(4, 0);
    for (ts_simd path = 0; path < TS_SIMD_COUNT && ts_simd_available(path); path++) {
        ts_simd_force(path);
        for (int trial = 0; trial < 8 * TS_MAX_THREADS; trial++) {
            check_exp_each(trial % (TS_MAX_THREADS + 1), &random);
        }
    }
}

TEST(log_is_within_one_and_a_half_ulps) {
    ts_random random = ts_random_start(2, 0);
    double worst = 0;
    for (int i = 0; i < SAMPLES; i++) {
        real x = i % 2 ? (real)(4 * ts_random_unit(&random)) : any_real(&random);
        worst = fmax(worst, ulps_from(mpfr_log, x, real_log(x)));
    }
    printf("log: at most %.3f ulp\n", worst);
    assert_true(worst <= 1.5);
}

TEST(tanh_is_within_four_ulps) {
    ts_random random = ts_random_start(3, 0);
    double worst = 0;
    for (int i = 0; i < SAMPLES; i++) {
        real x = i % 4 ? (real)((2 * ts_random_unit(&random) - 1) * (i % 2 ? 0.5 : 20))
                       : any_real(&random);
        worst = fmax(worst, ulps_from(mpfr_tanh, x, real_tanh(x)));
    }
    printf("tanh: at most %.3f ulp\n", worst);
    assert_true(worst <= 4);
}

TEST(the_exact_cases_are_exact) {
    assert_true(real_tanh(0) == 0 && real_tanh(-REAL_INFINITY) == -1 && isnan(real_tanh(REAL_NAN)));
    assert_true(real_exp(0) == 1 && real_log(1) == 0);
    assert_true(same_value(real_exp(-REAL_INFINITY), 0) && real_log(0) == -INFINITY);
    assert_true(real_exp(REAL_INFINITY) == INFINITY && real_log(REAL_INFINITY) == INFINITY);
    assert_true(isnan(real_exp(REAL_NAN)) && isnan(real_log(REAL_NAN)) && isnan(real_log(-1)));
}

static int run_accuracy_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_is_within_one_ulp),
        cmocka_unit_test(exp_each_is_real_exp_for_each_thread_and_no_other),
        cmocka_unit_test(log_is_within_one_and_a_half_ulps),
        cmocka_unit_test(tanh_is_within_four_ulps),
        cmocka_unit_test(the_exact_cases_are_exact),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mpfr_free_cache();
    return failures;
}

#endif
