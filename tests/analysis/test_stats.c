/* The statistics under the promise, against exact sums in MPFR and against plain definitions. */
#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"
#include "analysis/stats/ranks.h"
#include "analysis/stats/sketch.h"
#include "core/random.h"
#include "tests/support/check.h"

#include <mpfr.h>

static double exact_at_most(int64_t k, int64_t n, double p) {
    mpfr_t miss, term, sum;
    mpfr_inits2(300, miss, term, sum, (mpfr_ptr)NULL);
    mpfr_set_d(miss, p, MPFR_RNDN);
    mpfr_ui_sub(miss, 1, miss, MPFR_RNDN);
    mpfr_pow_si(term, miss, n, MPFR_RNDN);
    mpfr_set_zero(sum, 1);
    for (int64_t i = 0; i <= k; i++) {
        mpfr_add(sum, sum, term, MPFR_RNDN);
        mpfr_mul_si(term, term, n - i, MPFR_RNDN);
        mpfr_mul_d(term, term, p, MPFR_RNDN);
        mpfr_div_si(term, term, i + 1, MPFR_RNDN);
        mpfr_div(term, term, miss, MPFR_RNDN);
    }
    double value = mpfr_get_d(sum, MPFR_RNDN);
    mpfr_clears(miss, term, sum, (mpfr_ptr)NULL);
    return value;
}

TEST(binomial_tails_are_exact) {
    ts_random random = ts_random_start(1, 0);
    for (int i = 0; i < 300; i++) {
        int64_t n = (int64_t)pow(10, 7 * ts_random_unit(&random));
        double p = fmin(0.999, 1000 / (double)n) * pow(10, -3 * ts_random_unit(&random));
        int64_t k = ts_random_between(&random, 0, ts_min(n, (int64_t)(1.3 * (double)n * p) + 3));
        double want = exact_at_most(k, n, p);
        CHECK(fabs(ts_binomial_at_most(k, n, p) - want) <= 1e-6 * want + 1e-300, "%ld of %ld", k,
              n);
        CHECK(fabs(ts_binomial_at_least(k + 1, n, p) - (1 - want)) <= 1e-6, "%ld of %ld", k, n);
    }
}

TEST(wilks_takes_the_tightest_draw_that_will_do) {
    assert_int_equal(ts_wilks_cases(1e-2, 0.95), 299);
    assert_int_equal(ts_wilks_cases(1e-3, 0.95), 2995);
    assert_int_equal(ts_wilks_spare(298, 1e-2, 0.95), -1);
    assert_int_equal(ts_wilks_spare(299, 1e-2, 0.95), 0);
    for (int64_t n = 300; n < 3000000; n *= 3) {
        int64_t spare = ts_wilks_spare(n, 1e-2, 0.95);
        assert_true(exact_at_most(spare, n, 1e-2) <= 0.05);
        assert_true(exact_at_most(spare + 1, n, 1e-2) > 0.05);
    }
}

TEST(intervals_leave_the_stated_probability_in_each_tail) {
    assert_true(fabs(exact_at_most(7, 500, ts_rate_upper_bound(7, 500, 0.975)) - 0.025) < 1e-9);
    assert_true(fabs(exact_at_most(6, 500, ts_rate_lower_bound(7, 500, 0.975)) - 0.975) < 1e-9);
    assert_true(ts_rate_lower_bound(0, 9, 0.95) == 0 && ts_rate_upper_bound(9, 9, 0.95) == 1);
}

TEST(selection_and_sketches_find_the_rank) {
    enum {
        COUNT = 500
    };
    ts_random random = ts_random_start(2, 0);
    for (int round = 0; round < 200; round++) {
        double values[COUNT];
        ts_arena arena = {0};
        ts_sketch sketch = {0};
        for (int i = 0; i < COUNT; i++) {
            double unit = ts_random_unit(&random);
            values[i] = round % 2 ? floor(4 * unit) : exp(round * (unit - 0.5));
            values[i] = unit > 0.99 ? INFINITY : values[i];
            ts_sketch_add(&sketch, values[i], &arena);
        }
        int rank = (int)ts_random_between(&random, 0, COUNT - 1);
        double found = ts_select(values, COUNT, rank);
        int below = 0;
        int up_to = 0;
        for (int i = 0; i < COUNT; i++) {
            below += values[i] < found;
            up_to += values[i] <= found;
        }
        assert_true(below <= rank && rank < up_to);
        double rough = ts_sketch_quantile(&sketch, (rank + 0.5) / COUNT);
        assert_true(rough >= found && rough <= found * (1 + 1.0 / 64));
        ts_arena_free(&arena);
    }
}

TEST(rounding_goes_up) {
    assert_true(ts_round_up(0x1p-23) == 1.2e-7 && ts_round_up(1.2e-7) == 1.2e-7);
    assert_true(ts_round_up(nextafter(1.2e-7, 1)) == 1.3e-7 && ts_round_up(9.91) == 10);
    assert_true(ts_round_up(0) == 0 && ts_round_up(0x1p-1074) > 0);
}

/* Under the null hypothesis every marking is as likely, so over all of them z has mean 0 and
 * variance 1, ties or no ties. */
TEST(rank_scores_are_standardised) {
    static const float values[] = {1, 1, 1, 2, 3, 3, 5, 8, 8, 9};
    double sums[2] = {0};
    double squares[2] = {0};
    for (unsigned marks = 0; marks < 1024; marks++) {
        ts_ranked items[10];
        for (int i = 0; i < 10; i++) {
            items[i] = (ts_ranked){values[9 - i], (marks >> i) & 1};
        }
        ts_ranked_sort(items, 10);
        double z[2] = {ts_signed_rank_z(items, 10),
                       __builtin_popcount(marks) == 4 ? ts_rank_sum_z(items, 10) : 0};
        assert_true(marks != 15 || (z[0] > 0 && z[1] > 0));
        for (int k = 0; k < 2; k++) {
            sums[k] += z[k];
            squares[k] += z[k] * z[k];
        }
    }
    assert_true(fabs(sums[0]) < 1e-9 && fabs(squares[0] - 1024) < 1e-9);
    assert_true(fabs(sums[1]) < 1e-9 && fabs(squares[1] - 210) < 1e-9);
}

TEST(student_agrees_with_the_integral_of_its_density) {
    for (int freedom = 9; freedom < 30; freedom++) {
        double t = ts_student_95(freedom);
        double scale =
            exp(lgamma((freedom + 1) / 2.0) - lgamma(freedom / 2.0)) / sqrt(freedom * M_PI);
        double inside = 0;
        for (int i = 0; i < 10000; i++) {
            double x = t * (i + 0.5) / 10000;
            inside += 2 * t / 10000 * scale * pow(1 + x * x / freedom, -(freedom + 1) / 2.0);
        }
        assert_true(fabs(ts_student_p(t, freedom) - (1 - inside)) < 1e-8 &&
                    fabs(inside - 0.95) < 1e-3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(binomial_tails_are_exact),
        cmocka_unit_test(wilks_takes_the_tightest_draw_that_will_do),
        cmocka_unit_test(intervals_leave_the_stated_probability_in_each_tail),
        cmocka_unit_test(selection_and_sketches_find_the_rank),
        cmocka_unit_test(rounding_goes_up),
        cmocka_unit_test(rank_scores_are_standardised),
        cmocka_unit_test(student_agrees_with_the_integral_of_its_density),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
