/* The metrics against their plain formulas, and each rule on both sides of its limit. */
#include "analysis/measure/measure.h"
#include "core/random.h"
#include "core/simd.h"
#include "tests/support/check.h"

#include <stdio.h>

enum {
    SHORT = 2100,
    MOST = 1200000 /* several stretches */
};

typedef struct bench {
    ts_dtype dtype;
    int count;
    double reference[MOST], actual[MOST], baseline[MOST];
    ts_against against;
    ts_result result;
    int64_t inexact_count;
} bench;

static bench b;

static ts_tensor stored(const double *values, ts_arena *arena) {
    ts_tensor shape = {.present = 1, .dtype = b.dtype, .rank = 1, .shape = {b.count}};
    ts_tensor tensor = ts_tensor_new_like(&shape, arena);
    ts_store_f64(b.dtype, tensor.data, 0, b.count, values);
    return tensor;
}

static ts_rule_outcome measure(const char *rule_text) {
    ts_arena arena = {0};
    ts_error error = {0};
    ts_rule rule;
    CHECK_OK(ts_rule_parse(rule_text, &rule, &error));
    ts_observed baseline = {stored(b.baseline, &arena)};
    ts_result theirs;
    ts_measure(&(ts_comparison){b.reference}, &baseline, &theirs, &arena);
    ts_comparison comparison = {b.reference,     b.against, &baseline.tensor,
                                &theirs.metrics, 1,         &rule};
    ts_observed observed = {stored(b.actual, &arena)};
    ts_measure(&comparison, &observed, &b.result, &arena);
    b.inexact_count = observed.inexact_count;
    ts_arena_free(&arena);
    return b.result.rules[0];
}

static void start(ts_dtype dtype, int count, double value, ts_against against) {
    b.dtype = dtype;
    b.count = count;
    b.against = against;
    for (int i = 0; i < count; i++) {
        b.reference[i] = b.actual[i] = b.baseline[i] = value;
    }
}

static void check_close(double got, double expected, double share) {
    CHECK(fabs(got - expected) <= share * fabs(expected), "got %.17g, not %.17g", got, expected);
}

static void check_against_formulas(void) {
    double max_abs = 0;
    double max_rel = 0;
    double max_ulp = 0;
    double sq_err = 0;
    double sq_ref = 0;
    double signed_sum = 0;
    int inexact = 0;
    for (int i = 0; i < b.count; i++) {
        double err = b.actual[i] - b.reference[i];
        max_abs = fmax(max_abs, fabs(err));
        max_rel = fmax(max_rel, b.reference[i] == 0 ? 0 : fabs(err / b.reference[i]));
        max_ulp = fmax(max_ulp, fabs(err) / ts_ulp(b.dtype, b.reference[i]));
        sq_err += err * err;
        sq_ref += b.reference[i] * b.reference[i];
        signed_sum += ((b.reference[i] > 0) - (b.reference[i] < 0)) * err;
        inexact += b.actual[i] != ts_round_to(b.dtype, b.reference[i]);
    }
    const ts_metrics *m = &b.result.metrics;
    assert_true(m->max_abs_err == max_abs);
    assert_true(fabs(b.actual[m->worst_index] - b.reference[m->worst_index]) == max_abs);
    assert_true(m->max_rel_err == (float)max_rel && m->max_ulp_err == (float)max_ulp);
    assert_int_equal(b.inexact_count, inexact);
    check_close(m->rms_err, sqrt(sq_err / b.count), 1e-12);
    check_close(m->rel_l2, sqrt(sq_err / sq_ref), 1e-6);
    check_close(m->bias, signed_sum / b.count, 1e-8);
    check_close(1 + m->exact_share, 2 - (double)inexact / b.count, 1e-6);
    assert_true(ts_hull_atol(b.result.hull.points, b.result.hull.size, 0) == max_abs);
}

TEST(metrics_follow_their_formulas_with_the_same_bits_on_every_path) {
    ts_random random = ts_random_start(4, 0);
    for (int trial = 0; trial < 120; trial++) {
        start((ts_dtype)(trial % 6), (int)ts_random_between(&random, 1, trial % 5 ? SHORT : 9), 0,
              TS_AGAINST_REFERENCE);
        for (int i = 0; i < b.count; i++) {
            b.reference[i] =
                ldexp(ts_random_unit(&random) - 0.5, (int)ts_random_between(&random, -18, 6));
            if (trial % 7 == 0 && i % 11 == 10) {
                b.reference[i] = (double[]){0.0, -0.0, 1, -1}[i % 4];
            }
            double noise = (ts_random_unit(&random) - 0.5) * 2 * ts_ulp(b.dtype, b.reference[i]);
            b.actual[i] = ts_round_to(b.dtype, b.reference[i] + noise);
        }
        ts_metrics first = {0};
        for (ts_simd path = 0; path < TS_SIMD_COUNT && ts_simd_available(path); path++) {
            ts_simd_force(path);
            measure("torch");
            check_against_formulas();
            first = path == 0 ? b.result.metrics : first;
            assert_memory_equal(&first, &b.result.metrics, sizeof first);
        }
    }
}

/* Whole tiles are then passed over on the strength of their maxima. */
TEST(a_long_output_with_few_wrong_elements_is_measured_in_full) {
    ts_random random = ts_random_start(5, 0);
    for (ts_dtype dtype = TS_F32; dtype <= TS_BF16; dtype++) {
        start(dtype, MOST, 0, TS_AGAINST_REFERENCE);
        double rtol = ts_ulp(dtype, 1) * 0.75;
        int64_t misses = 0;
        for (int i = 0; i < b.count; i++) {
            b.reference[i] = ldexp(ts_random_unit(&random) - 0.5, i % 23 - 16);
            double off =
                i % 9973 == 0 ? ts_ulp(dtype, b.reference[i]) * ts_random_unit(&random) : 0;
            b.actual[i] = ts_round_to(dtype, b.reference[i] + off);
            misses += fabs(b.actual[i] - b.reference[i]) > 1e-8 + rtol * fabs(b.reference[i]);
        }
        char rule[80];
        snprintf(rule, sizeof rule, "allclose,atol=1e-8,rtol=%.17g", rtol);
        assert_true(misses > 0);
        assert_int_equal(measure(rule).mismatches, misses);
        check_against_formulas();
    }
}

TEST(elementwise_rules_pass_at_their_limit_and_fail_past_it) {
    start(TS_F64, 100, 4, TS_AGAINST_REFERENCE);
    b.actual[70] = 4.75;
    assert_true(measure("allclose,atol=0.25,rtol=0.125").pass);
    ts_rule_outcome past = measure("allclose,atol=0.2499,rtol=0.125");
    assert_true(!past.pass && past.mismatches == 1 && past.max_diff == 0.75);
    assert_false(measure("either,atol=0.25,rtol=0.125").pass);
    assert_true(measure("either,atol=0.75,rtol=0").pass &&
                measure("either,atol=0,rtol=0.1875").pass);
    assert_true(measure("torch,allow=1").pass && measure("torch,allow=0.01").pass);
    assert_false(measure("torch,allow=0.009").pass);

    start(TS_BF16, 1, 1, TS_AGAINST_REFERENCE); /* torch allows 1.6e-2, and JAX 2e-2 */
    b.actual[0] = 1 + 2 * 0x1p-7;
    assert_true(measure("torch").pass);
    b.actual[0] = 1 - 5 * 0x1p-8;
    assert_true(!measure("torch").pass && measure("allclose").pass);
}

TEST(against_decides_what_is_compared) {
    start(TS_BF16, 1, 1 + 0x1p-10, TS_AGAINST_REFERENCE);
    b.baseline[0] = 1.5;
    assert_true(measure("torch").max_diff == 0x1p-10);
    b.against = TS_AGAINST_ROUNDED;
    assert_true(measure("torch").max_diff == 0 && b.result.hull.size == 0);
    b.against = TS_AGAINST_KERNEL;
    assert_true(measure("torch").max_diff == 0.5 && b.result.hull.points[0].ref == 1.5);
    assert_true(b.result.metrics.max_abs_err == 0x1p-10);
}

TEST(rules_on_the_whole_output) {
    start(TS_F64, 4, 1, TS_AGAINST_KERNEL);
    b.actual[0] = 1.5;
    b.baseline[3] = 0.875;
    assert_true(measure("decomp,atol=0.375").pass && !measure("decomp,atol=0.374").pass);
    assert_true(measure("ratio,factor=4").pass && !measure("ratio").pass);
    assert_true(measure("rmse,factor=4,atol=0").pass && !measure("rmse").pass);
    b.against = TS_AGAINST_REFERENCE; /* 0.25 / (3 + 2.25) */
    assert_true(measure("nmse,limit=0.04762").pass && !measure("nmse,limit=0.04761").pass);
}

TEST(benchdnn_forgives_one_point_in_1024_while_the_norm_is_small) {
    start(TS_BF16, 2048, 4.001, TS_AGAINST_REFERENCE);
    b.actual[0] = 4 + 0x1p-5; /* a relative difference of 2^-7 exactly, from the rounded value */
    assert_int_equal(measure("benchdnn").mismatches, 0);
    b.actual[1] = b.actual[2] = 4.0625;
    ts_rule_outcome two = measure("benchdnn");
    assert_true(two.pass && two.mismatches == 2 && two.max_diff == 0.0625);
    b.actual[2] = 5;
    assert_false(measure("benchdnn").pass);
    b.actual[2] = b.actual[3] = 4.0625;
    assert_false(measure("benchdnn").pass);
}

TEST(a_misplaced_nan_or_infinity_fails_every_rule) {
    static const char *const rules[] = {"allclose,atol=1e9,allow=9",
                                        "torch,rtol=1e9",
                                        "either,atol=1e9",
                                        "decomp,atol=1e9",
                                        "ratio,atol=1e9",
                                        "rmse,atol=1e9",
                                        "nmse,limit=1e9",
                                        "benchdnn"};
    static const double pairs[][2] = {
        {NAN, 1}, {1, NAN}, {INFINITY, 1}, {1, INFINITY}, {INFINITY, -INFINITY}, {NAN, INFINITY}};
    for (int i = 0; i < TS_COUNT(rules) * TS_COUNT(pairs); i++) {
        start(TS_F32, MOST, 1, TS_AGAINST_KERNEL);
        b.actual[1500] = pairs[i % TS_COUNT(pairs)][0];
        b.reference[1500] = b.baseline[1500] = pairs[i % TS_COUNT(pairs)][1];
        CHECK(!measure(rules[i / TS_COUNT(pairs)]).pass, "%s passed", rules[i / TS_COUNT(pairs)]);
        assert_true(b.result.metrics.nonfinite == 1 && b.result.metrics.unmatched == 1);
        assert_true(b.result.metrics.max_abs_err == 0);
    }
}

TEST(values_that_both_sides_share_are_no_error) {
    start(TS_F16, 3, 1, TS_AGAINST_ROUNDED);
    b.reference[0] = b.actual[0] = 70000; /* both round to infinity */
    assert_true(measure("torch").pass && b.inexact_count == 0);
    b.reference[1] = b.actual[1] = NAN;
    assert_true(measure("allclose").pass && b.inexact_count == 0 &&
                b.result.metrics.nonfinite == 0);
    assert_true(!measure("torch").pass && (b.result.flags & TS_SHARED_NAN));
    uint64_t hash = b.result.output_hash;
    b.actual[1] = -NAN;
    measure("torch");
    assert_true(b.result.output_hash == hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metrics_follow_their_formulas_with_the_same_bits_on_every_path),
        cmocka_unit_test(a_long_output_with_few_wrong_elements_is_measured_in_full),
        cmocka_unit_test(elementwise_rules_pass_at_their_limit_and_fail_past_it),
        cmocka_unit_test(against_decides_what_is_compared),
        cmocka_unit_test(rules_on_the_whole_output),
        cmocka_unit_test(benchdnn_forgives_one_point_in_1024_while_the_norm_is_small),
        cmocka_unit_test(a_misplaced_nan_or_infinity_fails_every_rule),
        cmocka_unit_test(values_that_both_sides_share_are_no_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
