/* How scaled_matmul makes its inputs. Each expected value is worked from the format's rule. */
#include "core/op_operands.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

enum {
    LONGEST = 64
};

static ts_arena arena;

/* One row of a, from `values`, times a column of ones with scales of 1. */
static ts_problem quantised(int scaling, int elements, int64_t k, const float *values) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("scaled_matmul"), TS_F32);
    spec.dims[dim_at(spec.op, "k")] = k;
    spec.options[TS_SCALED_SCALING] = scaling;
    spec.input_dtypes[TS_SCALED_A] = elements;
    spec.absent = 1U << TS_SCALED_B_GLOBAL;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SCALED_B], 1);
    FILL(problem.inputs[TS_SCALED_B_SCALE], 1);
    problem.unquantised[TS_SCALED_A] = values;
    unsigned global = (unsigned)problem.inputs[TS_SCALED_A_GLOBAL].present << TS_SCALED_A_GLOBAL;
    spec.op->derive(&problem, 1U << TS_SCALED_A_SCALE | global, 0, &arena);
    return problem;
}

static void check_values(const ts_tensor *tensor, int first, int count, const double *wanted) {
    for (int i = 0; i < count; i++) {
        double got = ts_tensor_get(tensor, first + i);
        CHECK(same_value(got, wanted[i]), "%s[%d] is %g, not %g", tensor->name, first + i, got,
              wanted[i]);
    }
}

#define CHECK_VALUES(problem, input, first, ...)                                       \
    check_values(&(problem).inputs[input], first, TS_COUNT(((double[]){__VA_ARGS__})), \
                 (double[]){__VA_ARGS__})

TEST(a_tensors_largest_value_becomes_the_formats) {
    const float values[] = {-896, 3, 35};
    ts_problem problem = quantised(TS_SCALING_TENSOR, TS_E4M3, 3, values);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, 2);
    CHECK_VALUES(problem, TS_SCALED_A, 0, -448, 1.5, 18);
    problem = quantised(TS_SCALING_ROW, TS_E5M2, 3, values);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, 0x1p-6);
}

/* The scale is 2^(floor(log2 largest) - emax), with emax 2 in e2m1, 8 in e4m3 and 15 in e5m2. */
TEST(an_mx_scale_matches_binades_and_the_top_saturates) {
    const float values[LONGEST] = {31, -10, 1, 1.01F, [32] = 0.5F};
    ts_problem problem = quantised(TS_SCALING_MXFP4, TS_E2M1, 33, values);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, 4, 0.125);
    CHECK_VALUES(problem, TS_SCALED_A, 0, 6, -2, 0, 0.5);
    CHECK_VALUES(problem, TS_SCALED_A, 32, 4);
    problem = quantised(TS_SCALING_MXFP8, TS_E4M3, 33, values);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, 0x1p-4, 0x1p-9);
    CHECK_VALUES(problem, TS_SCALED_A, 0, 448, -160, 16, 16);
    problem = quantised(TS_SCALING_MXFP8, TS_E5M2, 33, values);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, 0x1p-11, 0x1p-16);
}

TEST(nvfp4_has_two_levels) {
    const float values[LONGEST] = {2 * 6 * 448, 900, [16] = 100, -20};
    ts_problem problem = quantised(TS_SCALING_NVFP4, TS_E2M1, 48, values);
    CHECK_VALUES(problem, TS_SCALED_A_GLOBAL, 0, 2);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, 448, 8, 0); /* 100 / 6 / 2 rounds to 8 */
    CHECK_VALUES(problem, TS_SCALED_A, 0, 6, 1);
    CHECK_VALUES(problem, TS_SCALED_A, 16, 6, -1, 0);
}

TEST(a_value_that_is_not_finite_spoils_its_element_or_else_its_scale) {
    const float values[LONGEST] = {INFINITY, 2, [32] = 4};
    ts_problem problem = quantised(TS_SCALING_MXFP4, TS_E2M1, 33, values);
    CHECK_VALUES(problem, TS_SCALED_A_SCALE, 0, NAN, 1);
    problem = quantised(TS_SCALING_MXFP8, TS_E5M2, 33, values);
    CHECK_VALUES(problem, TS_SCALED_A, 0, INFINITY, 32768);
}

TEST(the_quantisations_error_is_apart_from_the_reference) {
    const float values[] = {5, 3};
    ts_problem problem = quantised(TS_SCALING_MXFP4, TS_E2M1, 2, values);
    ts_reference reference;
    ts_problem_solve(&problem, &reference, &arena);
    assert_true(reference.values[TS_SCALED_D][0] == 4 + 3);
    assert_true(ts_quantisation_error(&problem, &reference, &arena) == 1.0 / 8);
    problem.unquantised[TS_SCALED_A] = NULL;
    assert_true(isnan(ts_quantisation_error(&problem, &reference, &arena)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensors_largest_value_becomes_the_formats),
        cmocka_unit_test(an_mx_scale_matches_binades_and_the_top_saturates),
        cmocka_unit_test(nvfp4_has_two_levels),
        cmocka_unit_test(a_value_that_is_not_finite_spoils_its_element_or_else_its_scale),
        cmocka_unit_test(the_quantisations_error_is_apart_from_the_reference),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ts_arena_free(&arena);
    return failed;
}
