/* What `unfused` promises bit for bit, and its exp and log against MPFR. */
#include "core/random.h"
#include "kernels/unfused/ops.h"
#include "tests/kernels/unfused/direct.h"
#include "tests/support/check.h"

#include <mpfr.h>

/* The inputs of pytorch/pytorch#116092. */
static unsigned two_sample_dx(const char *name) {
    ts_arena arena = {0};
    const int64_t shape[] = {2, 1};
    const int64_t one[] = {1};
    ts_tensor inputs[] = {tensor_of(&arena, TS_BF16, 2, shape, (double[]){-0.546875, 0.78125}),
                          tensor_of(&arena, TS_BF16, 2, shape, (double[]){-1.5234375, -4.1875}),
                          tensor_of(&arena, TS_BF16, 1, one, (double[]){8.8125}),
                          tensor_of(&arena, TS_F32, 1, one, (double[]){-2.85546875}),
                          tensor_of(&arena, TS_F32, 1, one, (double[]){0x1.805fdp-1})};
    ts_tensor outputs[] = {tensor_of(&arena, TS_BF16, 2, shape, NULL),
                           tensor_of(&arena, TS_BF16, 1, one, NULL),
                           tensor_of(&arena, TS_BF16, 1, one, NULL)};
    ts_option options[] = {{"eps", 1e-5}, {"training", 1}, {"saved", 0}};
    ts_kernel kernel = open_kernel(&arena, name, "batch_norm_backward");
    call_kernel(&kernel, &(ts_call){.input_count = 5,
                                    .output_count = 3,
                                    .option_count = 3,
                                    .inputs = inputs,
                                    .outputs = outputs,
                                    .options = options});
    unsigned bits = *(const uint16_t *)outputs[0].data;
    ts_arena_free(&arena);
    return bits;
}

TEST(the_fma_decides_the_two_sample_bit) {
    assert_int_equal(two_sample_dx("unfused"), 0xb7d4);
    assert_int_equal(two_sample_dx("unfused+fma"), 0xb7d3);
}

static double ulps_from(double got, int (*exact)(mpfr_t, const mpfr_t, mpfr_rnd_t), double x) {
    mpfr_t value;
    mpfr_init2(value, 120);
    mpfr_set_d(value, x, MPFR_RNDN);
    exact(value, value, MPFR_RNDN);
    double ulp = ts_ulp(TS_F64, mpfr_get_d(value, MPFR_RNDN));
    mpfr_sub_d(value, value, got, MPFR_RNDN);
    mpfr_div_d(value, value, ulp, MPFR_RNDN);
    double ulps = fabs(mpfr_get_d(value, MPFR_RNDN));
    mpfr_clear(value);
    return ulps;
}

static double exp_in_f64(double x) {
    double e;
    ts_exp_shifted(&(ts_work){.style = &(ts_style){0}}, &x, 0, &e, 1);
    return e;
}

TEST(exp_and_log_are_within_an_ulp) {
    ts_random random = ts_random_start(1, 0);
    for (int i = 0; i < 20000; i++) {
        double x = i % 2 ? 1459 * ts_random_unit(&random) - 750 : 2 * ts_random_unit(&random) - 1;
        double e = exp_in_f64(x);
        CHECK(ulps_from(e, mpfr_exp, x) < 1, "exp(%a)", x);
        CHECK(e == 0 || ulps_from(ts_logarithm((ts_arithmetic){0}, e), mpfr_log, e) < 1, "log(%a)",
              e);
    }
    mpfr_free_cache();
}

TEST(exp_and_log_take_special_values) {
    assert_true(exp_in_f64(-INFINITY) == 0 && exp_in_f64(0) == 1 && exp_in_f64(710) == INFINITY);
    assert_true(isnan(exp_in_f64(NAN)));
    ts_arithmetic in = {0};
    assert_true(ts_logarithm(in, 0) == -INFINITY && ts_logarithm(in, 1) == 0);
    assert_true(ts_logarithm(in, INFINITY) == INFINITY && isnan(ts_logarithm(in, NAN)));
}

TEST(bad_names_are_refused) {
    ts_arena arena = {0};
    ts_kernel kernel;
    ts_error error = {0};
    CHECK_FAILS(ts_kernel_open(&(ts_kernel_request){"unfused+twopass", "var_mean"}, &arena, &kernel,
                               &error),
                "did you mean \"two-pass\"");
    CHECK_FAILS(ts_kernel_open(&(ts_kernel_request){"unfused+reversed+pairwise", "sum"}, &arena,
                               &kernel, &error),
                "+reversed or +pairwise");
    CHECK_FAILS(ts_kernel_open(&(ts_kernel_request){"unfused", "swiglu"}, &arena, &kernel, &error),
                "kernel for the op");
    ts_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fma_decides_the_two_sample_bit),
        cmocka_unit_test(exp_and_log_are_within_an_ulp),
        cmocka_unit_test(exp_and_log_take_special_values),
        cmocka_unit_test(bad_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
