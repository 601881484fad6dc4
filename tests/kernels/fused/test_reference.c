/* Every op against its fp64 reference, on awkward shapes and well-conditioned values. The
 * tolerances here catch a wrong formula or a lost element; test_sweeps.py has the sharp bounds. */
#include "tests/kernels/fused/problems.h"

static double unit_roundoff(ts_dtype dtype) {
    return ldexp(1, -1 - ts_formats[dtype].fraction_bits);
}

/* Half an ulp for the output, and `slack` times the largest output for all before it. */
static void check_output(const ts_problem *problem, int output, const ts_tensor *got,
                         const double *wanted, double slack) {
    int64_t count = ts_tensor_count(got);
    double largest = 1;
    for (int64_t i = 0; i < count; i++) {
        largest = isfinite(wanted[i]) ? fmax(largest, fabs(wanted[i])) : largest;
    }
    for (int64_t i = 0; i < count; i++) {
        double value = ts_load(got->dtype, got->data, i);
        double allowed = ts_ulp(got->dtype, wanted[i]) / 2 + slack * largest;
        CHECK(fabs(value - wanted[i]) <= allowed ||
                  same_value(value, ts_round_to(got->dtype, wanted[i])),
              "%s: %s[%ld] is %.17g, not %.17g", show_problem(problem),
              problem->op->outputs[output].name, (long)i, value, wanted[i]);
    }
}

static void check_op(const char *kernel, const ts_op *op, ts_dtype dtype, int cases, double slack) {
    ts_random random = ts_random_start(dtype, strlen(op->name));
    for (int i = 0; i < cases; i++) {
        ts_problem_spec spec = draw_spec(op, dtype, &random);
        ts_problem problem = fill_problem(&spec, &random);
        ts_reference reference;
        ts_problem_solve(&problem, &reference, &test_arena);
        operands it = dense_operands(&problem);
        assert_int_equal(call_kernel(kernel, op->name, &it), TS_DONE);
        for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
            if (it.outputs[output].present) {
                check_output(&problem, output, &it.outputs[output], reference.values[output],
                             slack);
            }
        }
        ts_arena_clear(&test_arena);
    }
}

static bool is_attention(const ts_op *op) {
    return strncmp(op->name, "sdpa", 4) == 0;
}

TEST(wide_dtypes_agree_to_their_own_precision) {
    for (const ts_op *const *op = ts_ops_with_kernels; *op; op++) {
        check_op("fused", *op, TS_F64, 60, 2000 * unit_roundoff(TS_F64));
        check_op("fused", *op, TS_F32, 60, 2000 * unit_roundoff(TS_F32));
    }
}

TEST(narrow_dtypes_are_computed_in_f32) {
    const ts_dtype dtypes[] = {TS_F16, TS_BF16, TS_E4M3, TS_E5M2};
    for (const ts_op *const *op = ts_ops_with_kernels; *op; op++) {
        for (int i = 0; i < TS_COUNT(dtypes) && !is_attention(*op); i++) {
            check_op("fused", *op, dtypes[i], 12, 2000 * unit_roundoff(TS_F32));
        }
    }
}

TEST(attention_agrees_to_the_precision_of_its_intermediates) {
    for (const ts_op *const *op = ts_ops_with_kernels; *op; op++) {
        if (is_attention(*op)) {
            check_op("fused", *op, TS_F16, 40, 32 * unit_roundoff(TS_F16));
            check_op("fused+v100+p-rounded", *op, TS_F16, 20, 32 * unit_roundoff(TS_F16));
            check_op("fused+h100", *op, TS_BF16, 20, 32 * unit_roundoff(TS_BF16));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_dtypes_agree_to_their_own_precision),
        cmocka_unit_test(narrow_dtypes_are_computed_in_f32),
        cmocka_unit_test(attention_agrees_to_the_precision_of_its_intermediates),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
