/* The verdict on answers whose rightness is known: real wrong answers, each edge rule, and errors
 * of a chosen size. */
#include "core/simd.h"
#include "kernels/ops/error_bound.h"
#include "tests/analysis/judged.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;
static const ts_precision fused = {.not_rounded = ~(unsigned)TS_ROUNDED_BY_DEFAULT};

#define SPEC(op, dtype, ...) \
    spec_of(op, dtype, (const int64_t[]){__VA_ARGS__}, TS_COUNT(((int64_t[]){__VA_ARGS__})))

static ts_problem_spec spec_of(const char *op, ts_dtype dtype, const int64_t *dims, int count) {
    ts_problem_spec spec = ts_problem_spec_start(op_named(op), dtype);
    memcpy(spec.dims, dims, (size_t)count * sizeof *dims);
    return spec;
}

/* The verdict when one element is `value`, and all others are correctly rounded. */
static ts_verdict verdict_on(const ts_problem *problem, int output, int64_t index, double value) {
    judged j = judged_start(problem, &arena);
    ts_tensor_set(&j.observed[output].tensor, index, value);
    return judged_verdict(&j, &arena);
}

#define EXPECT(verdict, ...) \
    assert_string_equal(ts_verdicts[verdict_on(&problem, __VA_ARGS__)].name, verdict)

/* The next six are wrong answers of PyTorch 2.13 on a CPU, each with the right one. */
TEST(pytorch_reads_a_strided_weight_as_dense) {
    ts_problem_spec spec = SPEC("batch_norm_backward", TS_F32, 3, 2);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_NORMB_X], 0, 0, 1, 1, 3, 3);
    FILL(problem.inputs[TS_NORMB_DY], 1, 1, 0, 0, 0, 0);
    FILL(problem.inputs[TS_NORMB_WEIGHT], 1, 2);
    derive_inputs(&problem, 0, &arena);
    double r = 1 / sqrt(14. / 9 + 1e-5);
    double right = 2 * r * (2. / 3 - r * r * 16 / 27);
    assert_true(fabs(right - 0.45816) < 1e-5);
    EXPECT("bug", TS_NORMB_DX, 1, 22.908);
    EXPECT("ok", TS_NORMB_DX, 1, right);
}

TEST(pytorch_rounds_a_mean_to_bf16) {
    ts_problem_spec spec = SPEC("batch_norm", TS_BF16, 2, 1);
    spec.absent = 1U << TS_NORM_WEIGHT | 1U << TS_NORM_BIAS;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_NORM_X], 100, 100.5);
    EXPECT("bug", TS_NORM_Y, 0, 0);
    EXPECT("bug", TS_NORM_Y, 1, 1.414);
    EXPECT("ok", TS_NORM_Y, 0, -1);
    EXPECT("ok", TS_NORM_Y, 1, 1);

    judged j = judged_start(&problem, &arena);
    FILL(j.observed[TS_NORM_Y].tensor, 0, 1.414);
    j.precision.also_rounded = TS_ROUNDED_STATISTICS;
    assert_int_equal(judged_verdict(&j, &arena), TS_UNJUDGED);
    assert_int_equal(j.judgements[TS_NORM_Y].reason, TS_FAR_OFF);
    assert_true(j.judgements[TS_NORM_Y].is_within_bounds);
}

TEST(pytorch_sums_dbias_in_bf16) {
    ts_problem_spec spec = SPEC("layer_norm_backward", TS_BF16, 1024, 2);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_NORMB_X], 1, -1);
    FILL(problem.inputs[TS_NORMB_DY], 1);
    FILL(problem.inputs[TS_NORMB_WEIGHT], 1);
    derive_inputs(&problem, 0, &arena);
    EXPECT("bug", TS_NORMB_DBIAS, 0, 256);
    EXPECT("ok", TS_NORMB_DBIAS, 0, 1024);
}

TEST(pytorch_scales_a_causal_mask_by_minus_one) {
    ts_problem_spec spec = SPEC("sdpa", TS_F32, 1, 1, 1, 2, 2, 1);
    spec.options[TS_SDPA_SCALE] = -1;
    spec.options[TS_SDPA_CAUSAL] = TS_CAUSAL_TOP_LEFT;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPA_Q], 1);
    FILL(problem.inputs[TS_SDPA_K], 1);
    FILL(problem.inputs[TS_SDPA_V], 1, 3);
    EXPECT("bug", TS_SDPA_OUT, 0, NAN);
    EXPECT("ok", TS_SDPA_OUT, 0, 1);
    EXPECT("ok", TS_SDPA_OUT, 1, 2);
}

TEST(pytorch_sums_heads_in_bf16) {
    ts_problem_spec spec = SPEC("sdpa_backward", TS_BF16, 1, 1, 512, 1, 1, 1);
    spec.options[TS_SDPA_SAVED] = TS_SAVED_RECOMPUTED;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPAB_DOUT], 1);
    EXPECT("bug", TS_SDPAB_DV, 0, 256);
    EXPECT("ok", TS_SDPAB_DV, 0, 512);
}

TEST(pytorch_totals_losses_in_f16) {
    ts_problem_spec spec = SPEC("cross_entropy", TS_F16, 4096, 2);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_XENT_X], 0, 20);
    EXPECT("bug", TS_XENT_LOSS, 0, INFINITY);
    EXPECT("ok", TS_XENT_LOSS, 0, 20);
}

/* pytorch/pytorch#116092: the CUDA kernel gives the bits b7d3, and the decomposition b7d4. */
TEST(the_two_sample_batch_norm_is_rounding) {
    ts_problem_spec spec = SPEC("batch_norm_backward", TS_BF16, 2, 1);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_NORMB_DY], -0.546875, 0.78125);
    FILL(problem.inputs[TS_NORMB_X], -1.5234375, -4.1875);
    FILL(problem.inputs[TS_NORMB_WEIGHT], 8.8125);
    FILL(problem.inputs[TS_NORMB_MEAN], -2.85546875);
    FILL(problem.inputs[TS_NORMB_RSTD], 0x1.805fdp-1);
    EXPECT("ok", TS_NORMB_DX, 0, -0x1.a6p-16);
    EXPECT("ok", TS_NORMB_DX, 0, -0x1.a8p-16);
    EXPECT("bug", TS_NORMB_DX, 0, 0);

    judged j = judged_start(&problem, &arena);
    ts_observed first = {j.observed[0].tensor, 1, (int64_t[]){0}};
    ts_element_verdict account =
        *ts_judge_elements(&problem, &j.reference, &j.precision, 0, &first, &arena);
    assert_true(fabs(account.reference + 2.5122352846032697e-05) < 1e-14);
    assert_true(account.magnitude > 3e5 * fabs(account.reference));
}

/* For 1,000 ones, sigma is 1000 sqrt(1001) u and W is 1004000 u, with u = 2^-24. */
TEST(the_three_verdicts_lie_at_six_sigma_and_at_the_bound) {
    ts_problem_spec spec = SPEC("sum", TS_F32, 1, 1000);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_ROW_X], 1);
    EXPECT("ok", 0, 0, 1000 + 185000 * 0x1p-24);
    EXPECT("suspect", 0, 0, 1000 + 195000 * 0x1p-24);
    EXPECT("suspect", 0, 0, 1000 - 1000000 * 0x1p-24);
    EXPECT("bug", 0, 0, 1000 - 1010000 * 0x1p-24);

    judged j = judged_start(&problem, &arena);
    FILL(j.observed[0].tensor, 1000 + 185000 * 0x1p-24);
    j.precision.depth = 10;
    assert_int_equal(judged_verdict(&j, &arena), TS_BUG);
}

static ts_problem sum_of_two(ts_dtype dtype, double a, double b) {
    ts_problem_spec spec = SPEC("sum", dtype, 1, 2);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_ROW_X], a, b);
    return problem;
}

TEST(an_output_may_round_a_tie_either_way_and_no_further) {
    ts_problem problem = sum_of_two(TS_BF16, 1, 0x1p-8);
    EXPECT("ok", 0, 0, 1 + 0x1p-7);
    problem = sum_of_two(TS_BF16, 1, -0x1.8p-9); /* below 1 the gaps are half as wide */
    EXPECT("imprecise", 0, 0, 1);

    judged j = judged_start(&problem, &arena);
    FILL(j.observed[0].tensor, 1);
    j.precision = fused;
    assert_int_equal(judged_verdict(&j, &arena), TS_BUG);
}

TEST(infinity_owns_what_is_past_the_overflow_threshold) {
    ts_problem problem = sum_of_two(TS_F16, 65504, 16);
    EXPECT("ok", 0, 0, 65504);
    problem = sum_of_two(TS_F16, 65504, 8);
    EXPECT("bug", 0, 0, INFINITY);
    problem = sum_of_two(TS_F16, 65504, 100);
    EXPECT("bug", 0, 0, 65504);
    EXPECT("bug", 0, 0, -INFINITY);
    EXPECT("bug", 0, 0, NAN);
}

TEST(fp8_may_saturate_or_overflow) {
    ts_problem problem = sum_of_two(TS_E4M3, 448, 448);
    EXPECT("ok", 0, 0, 448);
    EXPECT("bug", 0, 0, -448);
    problem = sum_of_two(TS_E5M2, -57344, -57344);
    EXPECT("ok", 0, 0, -57344);
    problem = sum_of_two(TS_E4M3, 256, 64);
    EXPECT("bug", 0, 0, NAN);
}

TEST(underflow_may_flush_and_overflow_is_unjudged) {
    ts_problem problem = sum_of_two(TS_F32, 0x1p-130, 0x1p-130);
    EXPECT("ok", 0, 0, 0);
    problem = sum_of_two(TS_F32, 0x1p127, -0x1p127);
    EXPECT("unjudged", 0, 0, NAN);
    problem = sum_of_two(TS_F64, 0x1p1023, -0x1p1023);
    EXPECT("unjudged", 0, 0, NAN);
    problem = sum_of_two(TS_F64, 0x1p900, 0x1p900); /* whose variance overflows */
    EXPECT("bug", 0, 0, 0x1.00001p901);
    EXPECT("ok", 0, 0, 0x1.0000000000001p901);
}

/* Welford's method gives these a variance of 0, which takes rstd to the very end of its bound. */
TEST(a_variance_that_rounds_to_zero_is_no_bug) {
    ts_problem_spec spec = SPEC("layer_norm", TS_F32, 1, 4);
    spec.options[TS_NORM_EPS] = 1e-12;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_NORM_X], 12582912, 12582912, 12582912, 12582913);
    EXPECT("unjudged", TS_NORM_RSTD, 0, 1000000); /* it is far off */
    EXPECT("bug", TS_NORM_RSTD, 0, 1000001);
}

TEST(a_nonfinite_input_must_arrive_and_spares_other_rows) {
    ts_problem_spec spec = SPEC("sum", TS_F32, 2, 2);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_ROW_X], INFINITY, 1, 2, 3);
    EXPECT("ok", 0, 0, NAN);
    EXPECT("bug", 0, 0, 1);
    EXPECT("bug", 0, 1, NAN);
}

TEST(a_logit_of_minus_infinity_is_ordinary) {
    ts_problem_spec spec = SPEC("log_softmax", TS_F32, 1, 2);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_ROW_X], -INFINITY, 1);
    EXPECT("bug", 0, 0, NAN);
    EXPECT("bug", 0, 0, -1e30);
    EXPECT("bug", 0, 1, NAN);
}

/* One query, and two keys of width 1. */
static ts_problem two_keys(double k, double v, double mask0, double mask1) {
    ts_problem_spec spec = SPEC("sdpa", TS_F32, 1, 1, 1, 1, 2, 1);
    spec.absent &= ~(1U << TS_SDPA_MASK);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPA_Q], 1);
    FILL(problem.inputs[TS_SDPA_K], 1, k);
    FILL(problem.inputs[TS_SDPA_V], 3, v);
    FILL(problem.inputs[TS_SDPA_MASK], mask0, mask1);
    return problem;
}

TEST(attention_has_edge_rules_of_its_own) {
    ts_problem problem = two_keys(NAN, 5, 0, 0);
    EXPECT("bug", TS_SDPA_OUT, 0, 3);
    problem = two_keys(NAN, 5, 0, -INFINITY);
    EXPECT("ok", TS_SDPA_OUT, 0, NAN);
    EXPECT("bug", TS_SDPA_OUT, 0, 4);
    problem = two_keys(-INFINITY, 5, 0, 0);
    EXPECT("unjudged", TS_SDPA_OUT, 0, NAN);
    problem = two_keys(1, INFINITY, 0, 0);
    EXPECT("bug", TS_SDPA_OUT, 0, 3);
    problem = two_keys(1, INFINITY, 0, -200);
    EXPECT("unjudged", TS_SDPA_OUT, 0, 3);
    problem = two_keys(2, 5, -1e9, -1e9);
    EXPECT("unjudged", TS_SDPA_OUT, 0, 4);
    problem = two_keys(2, 5, 0, -1e9);
    EXPECT("bug", TS_SDPA_OUT, 0, 3.001);
    problem = two_keys(2, 5, -INFINITY, -INFINITY);
    EXPECT("ok", TS_SDPA_LSE, 0, 0);
    EXPECT("bug", TS_SDPA_OUT, 0, NAN);
}

TEST(a_subnormal_operand_counts_as_normal_on_tensor_cores) {
    ts_problem_spec spec = SPEC("matmul", TS_F16, 1, 1, 1, 2);
    spec.output_dtypes[TS_MATMUL_D] = TS_F32;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_MATMUL_A], 0x1p-24, 0x1p-14);
    FILL(problem.inputs[TS_MATMUL_B], 0x1p15, 0x1p-10);
    judged j = judged_start(&problem, &arena);
    FILL(j.observed[0].tensor, 0x1p-9);
    assert_int_equal(judged_verdict(&j, &arena), TS_OK);
    j.precision = fused;
    j.precision.truncating = TS_NO;
    assert_int_equal(judged_verdict(&j, &arena), TS_BUG);
}

TEST(a_truncated_attention_output_is_biased) {
    ts_random random = ts_random_start(1, 0);
    ts_problem_spec spec = SPEC("sdpa", TS_BF16, 1, 1, 1, 64, 64, 32);
    ts_problem problem = random_problem(&spec, 0, &random, &arena);
    judged j = judged_start(&problem, &arena);
    const ts_tensor *out = &j.observed[TS_SDPA_OUT].tensor;
    for (int64_t i = 0; i < ts_tensor_count(out); i++) {
        double exact = j.reference.values[TS_SDPA_OUT][i];
        ts_tensor_set(out, i, trunc(exact / ts_ulp(TS_BF16, exact)) * ts_ulp(TS_BF16, exact));
    }
    assert_int_equal(judged_verdict(&j, &arena), TS_SUSPECT);
    assert_int_equal(j.judgements[TS_SDPA_OUT].reason, TS_BIASED);
}

/* Moves `moved` elements of `out` away from zero by some sigmas, but within W. It takes them column
 * by column, so the rows lean alike, and the mean alone decides. */
static bool is_biased(judged *j, const ts_element_verdict *accounts, double sigmas, int64_t moved) {
    const ts_tensor *out = &j->observed[TS_SDPA_OUT].tensor;
    int64_t cols = out->shape[out->rank - 1];
    int64_t rows = ts_tensor_count(out) / cols;
    for (int64_t i = 0; i < rows * cols; i++) {
        const ts_element_verdict *a = &accounts[i];
        double step = copysign(fmin(fabs(sigmas) * a->sigma, 0.99 * a->bound), sigmas);
        double outward = i % cols * rows + i / cols < moved ? step : 0;
        ts_tensor_set(out, i, a->reference + copysign(1, a->reference) * outward);
    }
    judged_verdict(j, &arena);
    return j->judgements[TS_SDPA_OUT].reason == TS_BIASED;
}

/* The search ends on two outputs that differ in one element, of which only one is biased, and
 * judged_verdict holds ts_judge to the accounts on both. */
static void cross_the_threshold_of_bias(ts_dtype dtype, double sigmas) {
    ts_random random = ts_random_start(4, dtype);
    ts_problem_spec spec = SPEC("sdpa", dtype, 1, 1, 1, 64, 128, 16);
    ts_problem problem = random_problem(&spec, 0, &random, &arena);
    judged j = judged_start(&problem, &arena);
    int64_t count = ts_tensor_count(&problem.outputs[TS_SDPA_OUT]);
    int64_t *indices = TS_TAKE(&arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        indices[i] = i;
    }
    ts_observed all = {j.observed[TS_SDPA_OUT].tensor, count, indices};
    const ts_element_verdict *accounts =
        ts_judge_elements(&problem, &j.reference, &j.precision, TS_SDPA_OUT, &all, &arena);
    int64_t unbiased = 0;
    int64_t biased = count;
    assert_true(is_biased(&j, accounts, sigmas, biased));
    assert_int_equal(j.judgements[TS_SDPA_OUT].score > TS_LEAST_BOUND, fabs(sigmas) > 2);
    while (biased - unbiased > 1) {
        int64_t middle = (unbiased + biased) / 2;
        *(is_biased(&j, accounts, sigmas, middle) ? &biased : &unbiased) = middle;
    }
    ts_arena_clear(&arena);
}

/* Errors of one sigma are weighed as vectors. Those past two are judged singly, and twice. */
TEST(the_fast_verdict_and_the_accounts_find_a_bias_at_the_same_element) {
    static const double sigmas[] = {1, -1, 3, -3};
    for (int i = 0; i < TS_COUNT(sigmas); i++) {
        cross_the_threshold_of_bias(TS_BF16, sigmas[i]);
        cross_the_threshold_of_bias(TS_F16, sigmas[i]);
    }
}

TEST(an_op_with_no_bound_is_unjudged_unless_it_is_exact) {
    ts_problem problem = sum_of_two(TS_F32, 1, 2);
    ts_op custom = *problem.op;
    custom.bound = NULL;
    problem.op = &custom;
    EXPECT("ok", 0, 0, 3);
    EXPECT("unjudged", 0, 0, 4);
}

static ts_verdict verdict_on_scaled(const ts_problem *problem, double factor) {
    judged j = judged_start(problem, &arena);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &j.observed[i].tensor;
        for (int64_t at = 0; output->present && at < ts_tensor_count(output); at++) {
            ts_tensor_set(output, at, j.reference.values[i][at] * factor);
        }
    }
    return judged_verdict(&j, &arena);
}

/* judged_verdict also holds ts_judge to the accounts at every size of error in between. */
TEST(every_op_passes_an_ulp_and_fails_a_tenth) {
    static const ts_dtype dtypes[] = {TS_F32, TS_BF16, TS_F16, TS_F64};
    ts_random random = ts_random_start(2, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int round = 0; round < 8; round++) {
            ts_problem_spec spec = random_spec(*op, dtypes[round % 4], 4, 12, &random);
            ts_problem problem = random_problem(&spec, 0, &random, &arena);
            double ulp = spec.dtype == TS_F64 ? 0x1p-52 : 0x1p-24;
            assert_int_equal(verdict_on_scaled(&problem, 1 + ulp), TS_OK);
            for (int bits = 20; bits > 4; bits--) {
                verdict_on_scaled(&problem, 1 + ldexp(1, -bits));
            }
            CHECK(verdict_on_scaled(&problem, 1.1) == TS_BUG, "%s in round %d", (*op)->name, round);
            ts_arena_clear(&arena);
        }
    }
}

TEST(outputs_of_empty_reductions_are_judged) {
    ts_random random = ts_random_start(3, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int dim = 0; dim < ts_op_dim_count(*op); dim++) {
            ts_problem_spec spec = random_spec(*op, TS_F32, 2, 3, &random);
            spec.dims[dim] = 0;
            ts_problem problem = random_problem(&spec, 0, &random, &arena);
            for (int i = 0; i < ts_op_output_count(*op); i++) {
                bool is_lse = strcmp((*op)->outputs[i].name, "lse") == 0;
                if (problem.outputs[i].present && ts_tensor_count(&problem.outputs[i]) > 0 &&
                    !is_lse) {
                    CHECK(verdict_on(&problem, i, 0, 77) == TS_BUG, "%s with %s 0: %s", (*op)->name,
                          (*op)->dims[dim].name, (*op)->outputs[i].name);
                }
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pytorch_reads_a_strided_weight_as_dense),
        cmocka_unit_test(pytorch_rounds_a_mean_to_bf16),
        cmocka_unit_test(pytorch_sums_dbias_in_bf16),
        cmocka_unit_test(pytorch_scales_a_causal_mask_by_minus_one),
        cmocka_unit_test(pytorch_sums_heads_in_bf16),
        cmocka_unit_test(pytorch_totals_losses_in_f16),
        cmocka_unit_test(the_two_sample_batch_norm_is_rounding),
        cmocka_unit_test(the_three_verdicts_lie_at_six_sigma_and_at_the_bound),
        cmocka_unit_test(an_output_may_round_a_tie_either_way_and_no_further),
        cmocka_unit_test(infinity_owns_what_is_past_the_overflow_threshold),
        cmocka_unit_test(fp8_may_saturate_or_overflow),
        cmocka_unit_test(underflow_may_flush_and_overflow_is_unjudged),
        cmocka_unit_test(a_variance_that_rounds_to_zero_is_no_bug),
        cmocka_unit_test(a_nonfinite_input_must_arrive_and_spares_other_rows),
        cmocka_unit_test(a_logit_of_minus_infinity_is_ordinary),
        cmocka_unit_test(attention_has_edge_rules_of_its_own),
        cmocka_unit_test(a_subnormal_operand_counts_as_normal_on_tensor_cores),
        cmocka_unit_test(a_truncated_attention_output_is_biased),
        cmocka_unit_test(the_fast_verdict_and_the_accounts_find_a_bias_at_the_same_element),
        cmocka_unit_test(an_op_with_no_bound_is_unjudged_unless_it_is_exact),
        cmocka_unit_test(every_op_passes_an_ulp_and_fails_a_tenth),
        cmocka_unit_test(outputs_of_empty_reductions_are_judged),
    };
    int failures = 0;
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        if (ts_simd_available(path)) {
            ts_simd_force(path);
            print_message("On the %s path:\n", ts_simd_name(path));
            failures += cmocka_run_group_tests(tests, NULL, NULL);
        }
    }
    return failures > 0;
}
