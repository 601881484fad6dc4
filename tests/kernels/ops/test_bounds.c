/* The error bounds against runs in which every rounding is random: sigma and W must cover those
 * errors, and sigma must not be far above them. */
#include "kernels/ops/error_bound.h"
#include "tests/kernels/ops/oracle.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;

typedef struct comparison {
    ts_reference exact, noisy;
    double worst_sigmas[TS_MAX_OUTPUTS], worst_share[TS_MAX_OUTPUTS];
    double squares[TS_MAX_OUTPUTS], count[TS_MAX_OUTPUTS];
    int64_t given, asked;
} comparison;

static void compare_element(comparison *c, int output, int64_t index, const ts_error_bound *bound) {
    double exact = c->exact.values[output][index];
    double error = fabs(c->noisy.values[output][index] - exact);
    c->given++;
    if (!isfinite(exact) || error == 0) {
        return;
    }
    CHECK(bound->edges == 0 && bound->variance > 0 && bound->bound > 0,
          "an ordinary element has no bound");
    CHECK(bound->magnitude >= fabs(exact) * (1 - 1e-9), "terms of %g cannot add up to %g",
          bound->magnitude, exact);
    c->worst_sigmas[output] = fmax(c->worst_sigmas[output], error / sqrt(bound->variance));
    c->worst_share[output] = fmax(c->worst_share[output], error / bound->bound);
    c->squares[output] += error * error / bound->variance;
    c->count[output]++;
}

static void compare(void *context, const ts_error_bounds *bounds) {
    for (int i = 0; i < bounds->count; i++) {
        ts_error_bound bound = ts_error_bounds_at(bounds, i);
        compare_element(context, bounds->output, bounds->indices[i], &bound);
    }
}

static void compare_all(const ts_problem *problem, oracle_noise noise, comparison *c) {
    ts_problem_solve(problem, &c->exact, &arena);
    c->noisy = oracle_solve(problem, noise, &arena);
    /* The noise is f32's, and fp8 would otherwise be allowed its narrow accumulator. */
    ts_precision precision = {.accumulator_bits = 23, .truncating = TS_NO};
    ts_bound_request request = {ts_rounding_settle(problem, &precision), .needs_bounds = true,
                                .receive = compare, .context = c};
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        int64_t count = c->exact.values[output] ? ts_tensor_count(&problem->outputs[output]) : 0;
        int64_t *indices = TS_TAKE(&arena, int64_t, count);
        for (int64_t i = 0; i < count; i++) {
            indices[i] = i;
        }
        request.wanted[output] = (ts_wanted){count, indices};
        c->asked += count;
    }
    ts_bound_ask(problem, &c->exact, &request, &arena);
    assert_int_equal(c->given, c->asked);
    ts_arena_clear(&arena);
}

/* The formulas give each rounding its largest size, where these have a third of that variance, and
 * give each partial sum the size of the whole. So errors average a fraction of sigma. */
static void check_op(const ts_op *op, ts_dtype dtype) {
    ts_random random = ts_random_start(1, dtype);
    comparison c = {0};
    for (int round = 0; round < 30; round++) {
        ts_problem_spec spec = random_spec(op, dtype, 1, op->multiplies_matrices ? 9 : 24, &random);
        ts_problem problem = random_problem(&spec, round % 3 == 0 ? 2 : 0, &random, &arena);
        oracle_noise noise = {0x1p-24, ts_narrowing_to(dtype, true).u, ts_random_bits(&random)};
        compare_all(&problem, noise, &c);
    }
    for (int output = 0; output < ts_op_output_count(op); output++) {
        double rms = sqrt(c.squares[output] / c.count[output]);
        print_message("%s %s %s: rms %.2f sigma, worst %.2f sigma and %.2f W\n", op->name,
                      ts_formats[dtype].name, op->outputs[output].name, rms, c.worst_sigmas[output],
                      c.worst_share[output]);
        assert_true(c.worst_share[output] <= 1 && c.worst_sigmas[output] <= 3);
        assert_true(rms >= 0.1 && rms <= 0.7);
    }
}

TEST(bounds_fit_random_roundings_in_f32) {
    for (const ts_op *const *op = ts_ops; *op; op++) {
        check_op(*op, TS_F32);
    }
}

TEST(bounds_fit_attention_with_narrow_intermediates) {
    check_op(op_named("sdpa"), TS_BF16);
    check_op(op_named("sdpa_backward"), TS_BF16);
}

static ts_rounding settled(const char *op, ts_dtype dtype, ts_precision precision) {
    ts_problem_spec spec = ts_problem_spec_start(op_named(op), dtype);
    ts_problem problem;
    ts_problem_shape(&problem, &spec);
    return ts_rounding_settle(&problem, &precision);
}

TEST(the_default_precision_is_a_good_gpu_kernels) {
    ts_precision usual = {0};
    assert_true(settled("matmul", TS_BF16, usual).truncating);
    assert_false(settled("matmul", TS_F32, usual).truncating);
    assert_false(settled("sum", TS_BF16, usual).truncating);
    assert_true(settled("matmul", TS_E4M3, usual).u_product == 0x1p-14);
    assert_true(settled("sum", TS_E4M3, usual).u_product < 0x1.1p-24);
    assert_true(settled("sum", TS_F64, usual).u == 0x1p-52);
    assert_true(settled("matmul", TS_F32, usual).cut == 0);
    assert_true(settled("matmul", TS_F32, (ts_precision){.tf32 = TS_YES}).cut == 0x1p-10);
    assert_true(settled("matmul", TS_F16, (ts_precision){.tf32 = TS_YES}).cut == 0);
}

/* Added to 1 and cut toward zero, a term just under an ulp is lost whole. */
TEST(the_bound_covers_a_sum_that_truncates_every_term_away) {
    ts_rounding rounding = settled("matmul", TS_BF16, (ts_precision){0});
    for (int64_t n = 2; n < 100000; n *= 7) {
        double lost = (double)(n - 1) * 0x1.fep-24;
        assert_true(ts_summing_products(&rounding, n).g * (1 + lost) >= lost);
    }
}

static double in_f16(double x) {
    return ts_round_to(TS_F16, x);
}

static void keep_first(void *context, const ts_error_bounds *bounds) {
    *(ts_error_bound *)context = ts_error_bounds_at(bounds, 0);
}

/* Checks a value of the first element against its W, for a kernel that works in f16. */
static void check_in_f16(const ts_problem *problem, double value) {
    ts_precision precision = {.accumulator_bits = 10, .accumulator_range = TS_F16};
    ts_reference reference;
    ts_error_bound first = {0};
    ts_bound_request request = {ts_rounding_settle(problem, &precision),
                                {{1, (int64_t[]){0}}},
                                .needs_bounds = true,
                                .receive = keep_first,
                                .context = &first};
    ts_problem_solve(problem, &reference, &arena);
    ts_bound_ask(problem, &reference, &request, &arena);
    double share = fabs(value - reference.values[0][0]) / first.bound;
    ts_arena_clear(&arena);
    CHECK(first.edges == 0 && share <= 1, "the error is %g W", share);
}

/* The target's loss lies just above 2^11, and its roundings in f16 are large and agree in sign. */
TEST(the_bound_covers_the_roundings_of_label_smoothing) {
    const double top = 0.99988586;
    const double target = -2065.007;
    const double a = 41.0 / 4096;
    ts_problem_spec spec = ts_problem_spec_start(op_named("cross_entropy"), TS_F32);
    spec.dims[dim_at(spec.op, "rows")] = 1;
    spec.dims[dim_at(spec.op, "cols")] = 4;
    spec.options[TS_XENT_REDUCTION] = TS_REDUCTION_NONE;
    spec.options[TS_XENT_LABEL_SMOOTHING] = a;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_XENT_X], target, top, top, top);
    double log_sum = in_f16(log(3));
    double of_target = in_f16(log_sum - in_f16(in_f16(target) - in_f16(top)));
    double mean = in_f16(of_target + in_f16(3 * log_sum)) / 4;
    check_in_f16(&problem, in_f16(in_f16(in_f16(1 - a) * of_target) + in_f16(a * mean)));
}

TEST(the_bound_covers_an_operand_that_is_rounded_to_a_subnormal) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("matmul"), TS_F32);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_MATMUL_A], 0x1.8p-24);
    FILL(problem.inputs[TS_MATMUL_B], 1024);
    check_in_f16(&problem, in_f16(0x1.8p-24) * 1024);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_fit_random_roundings_in_f32),
        cmocka_unit_test(bounds_fit_attention_with_narrow_intermediates),
        cmocka_unit_test(the_default_precision_is_a_good_gpu_kernels),
        cmocka_unit_test(the_bound_covers_a_sum_that_truncates_every_term_away),
        cmocka_unit_test(the_bound_covers_the_roundings_of_label_smoothing),
        cmocka_unit_test(the_bound_covers_an_operand_that_is_rounded_to_a_subnormal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
