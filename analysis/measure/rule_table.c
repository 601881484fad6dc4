#include "analysis/measure/rule_table.h"

#include <math.h>

/* JAX uses one number for atol and rtol. torch.testing wants fp8 and integers to be equal. */
static const struct {
    double jax, torch_atol, torch_rtol;
} usual[TS_DTYPE_COUNT] = {
    [TS_F32] = {1e-6, 1e-5, 1.3e-6},  [TS_F16] = {1e-3, 1e-5, 1e-3},
    [TS_BF16] = {1e-2, 1e-5, 1.6e-2}, [TS_F64] = {1e-15, 1e-7, 1e-7},
    [TS_E4M3] = {1e-1, 0, 0},         [TS_E5M2] = {1e-1, 0, 0},
};

static ts_rule jax_usual(ts_dtype dtype, int64_t elements) {
    (void)elements;
    return (ts_rule){.atol = usual[dtype].jax, .rtol = usual[dtype].jax};
}

static ts_rule torch_usual(ts_dtype dtype, int64_t elements) {
    (void)elements;
    return (ts_rule){.atol = usual[dtype].torch_atol, .rtol = usual[dtype].torch_rtol};
}

static ts_rule rmse_usual(ts_dtype dtype, int64_t elements) {
    return (ts_rule){.atol = 1e-5,
                     .factor = ts_formats[dtype].size <= 2 || elements < 1000 ? 3 : 2};
}

static ts_rule benchdnn_usual(ts_dtype dtype, int64_t elements) {
    return (ts_rule){.atol = fmax(ts_ulp(dtype, 1), 2e-5),
                     .rtol = fmax(ts_ulp(dtype, 1), 8e-6),
                     .limit = 3e-3,
                     .allow = floor((double)elements / 1024)};
}

static double sum_of_both(const ts_rule *rule, double magnitude) {
    return rule->atol + rule->rtol * magnitude;
}

static double larger_of_both(const ts_rule *rule, double magnitude) {
    return fmax(rule->atol, rule->rtol * magnitude);
}

static ts_statistic largest_error(const ts_metrics *metrics) {
    return (ts_statistic){metrics->max_abs_err, metrics->base_max_err, "a largest error", true};
}

static ts_statistic rms_error(const ts_metrics *metrics) {
    return (ts_statistic){metrics->rms_err, metrics->base_rms_err, "an RMS error", false};
}

static ts_statistic nmse(const ts_metrics *metrics) {
    return (ts_statistic){metrics->nmse, NAN, "an NMSE", false};
}

static double decomp_least_error(const ts_rule *rule, const ts_metrics *zeros) {
    return (zeros->base_max_err + rule->atol) / zeros->max_abs_err;
}

/* An output that is too large by a share x has an NMSE of (x / (1 + x))^2. */
static double nmse_least_error(const ts_rule *rule, const ts_metrics *zeros) {
    (void)zeros;
    return rule->limit < 1 ? sqrt(rule->limit) / (1 - sqrt(rule->limit)) : INFINITY;
}

static const char torch_allclose[] = "torch.testing.assert_close($a, $e, atol=$A, rtol=$R$N)";
static const char numpy_allclose[] = "np.testing.assert_allclose($X, $Y, atol=$A, rtol=$R)";
static const char gtest_allclose[] = "EXPECT_NEAR(a, $Y, $A + $R * std::abs($Y));";

/* The first rows are in the order of ts_rule_kind, so a new one goes last. */
const ts_rule_spec ts_rules[] = {
    {.name = "allclose",
     .takes = TS_TAKES_ATOL | TS_TAKES_RTOL | TS_TAKES_ALLOW,
     .usual_for = jax_usual,
     .allowance = sum_of_both,
     .add = ts_add_allclose,
     .need = ts_allclose_need,
     .assertions = {torch_allclose, numpy_allclose, gtest_allclose},
     .is_allclose = true},
    {.name = "torch",
     .takes = TS_TAKES_ATOL | TS_TAKES_RTOL | TS_TAKES_ALLOW,
     .usual_for = torch_usual,
     .allowance = sum_of_both,
     .add = ts_add_allclose,
     .need = ts_allclose_need,
     .assertions = {torch_allclose, numpy_allclose, gtest_allclose},
     .is_allclose = true,
     .fails_shared_nan = true},
    {.name = "either",
     .takes = TS_TAKES_ATOL | TS_TAKES_RTOL | TS_TAKES_ALLOW,
     .usual_for = jax_usual,
     .allowance = larger_of_both,
     .add = ts_add_either,
     .need = ts_either_need,
     .assertions.torch = "assert (($X - $Y).abs() <= ($R * $Y.abs()).clamp(min=$A)).all()",
     .assertions.gtest = "EXPECT_NEAR(a, $Y, std::fmax($A, $R * std::abs($Y)));",
     .borrows_usual = true},
    {.name = "decomp",
     .takes = TS_TAKES_ATOL,
     .usual = {.atol = 1e-7, .factor = 1},
     .statistic = largest_error,
     .need = ts_baseline_need,
     .least_error = decomp_least_error,
     .assertions.torch =
         "assert ($X - $Y).abs().max() <= (baseline.double() - $Y).abs().max() + $A",
     .needs_baseline = true},
    {.name = "ratio",
     .takes = TS_TAKES_ATOL | TS_TAKES_FACTOR,
     .usual = {.factor = 2},
     .statistic = largest_error,
     .need = ts_baseline_need,
     .assertions.torch =
         "assert ($X - $Y).abs().max() <= $F * (baseline.double() - $Y).abs().max() + $A",
     .needs_baseline = true},
    {.name = "rmse",
     .takes = TS_TAKES_ATOL | TS_TAKES_FACTOR,
     .usual_for = rmse_usual,
     .statistic = rms_error,
     .need = ts_baseline_need,
     .assertions.torch = "assert ($X - $Y).square().mean().sqrt() <= "
                         "$F * (baseline.double() - $Y).square().mean().sqrt() + $A",
     .needs_baseline = true},
    {.name = "nmse",
     .takes = TS_TAKES_LIMIT,
     .usual = {.limit = 1e-7},
     .statistic = nmse,
     .need = ts_limit_need,
     .least_error = nmse_least_error,
     .assertions.torch = "assert ($X - $Y).square().sum() <= $L * $X.square().sum()"},
    {.name = "benchdnn",
     .usual_for = benchdnn_usual,
     .allowance = larger_of_both,
     .add = ts_add_benchdnn,
     .finish = ts_finish_benchdnn,
     .rounds_expected = true},
};

const int ts_rule_kind_count = TS_COUNT(ts_rules);
