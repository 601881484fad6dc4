/* The bounds of a norm's gradients from the group sums that its reference keeps, (N18) of
 * docs/bounds-norms.md, against the same bounds worked out element by element, (N17). Also
 * the underflow term of (N4). */
#include "core/simd.h"
#include "kernels/ops/error_bound.h"
#include "kernels/ops/math/vector.h"
#include "kernels/ops/norm/reference.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;

typedef struct all_bounds {
    ts_error_bound *of[TS_MAX_OUTPUTS];
} all_bounds;

static void keep(void *context, const ts_error_bounds *bounds) {
    const all_bounds *all = context;
    for (int i = 0; i < bounds->count; i++) {
        all->of[bounds->output][bounds->indices[i]] = ts_error_bounds_at(bounds, i);
    }
}

static all_bounds bounds_of(const ts_problem *problem, const ts_reference *reference,
                            ts_rounding rounding) {
    all_bounds all = {0};
    ts_bound_request request = {rounding, .needs_bounds = true, .receive = keep, .context = &all};
    for (int output = 0; output < ts_op_output_count(problem->op); output++) {
        int64_t count = reference->values[output] ? ts_tensor_count(&problem->outputs[output]) : 0;
        int64_t *indices = TS_TAKE(&arena, int64_t, count);
        for (int64_t i = 0; i < count; i++) {
            indices[i] = i;
        }
        request.wanted[output] = (ts_wanted){count, indices};
        all.of[output] = TS_ZEROS(&arena, ts_error_bound, count);
    }
    ts_bound_ask(problem, reference, &request, &arena);
    return all;
}

static bool is_near(double value, double wanted) {
    return wanted > 0 && fabs(value - wanted) <= 1e-12 * wanted;
}

static void compare_ways(const ts_problem *problem, ts_rounding rounding) {
    ts_reference reference;
    ts_problem_solve(problem, &reference, &arena);
    const ts_kept_groups *kept = reference.kept;
    assert_non_null(kept->sums);
    all_bounds from_sums = bounds_of(problem, &reference, rounding);
    ts_kept_groups without_sums = {kept->moments};
    reference.kept = &without_sums;
    all_bounds from_elements = bounds_of(problem, &reference, rounding);
    for (int output = TS_NORMB_DX; output <= TS_NORMB_DBIAS; output++) {
        for (int64_t i = 0; i < ts_tensor_count(&problem->outputs[output]); i++) {
            ts_error_bound s = from_sums.of[output][i];
            ts_error_bound l = from_elements.of[output][i];
            CHECK(is_near(s.variance, l.variance) && is_near(s.bound, l.bound) &&
                      is_near(s.magnitude, l.magnitude) && s.edges == l.edges,
                  "groups of %d, %s[%d]: variance %a for %a, W %a for %a, magnitude %a for %a",
                  (int)problem->dims[0], problem->op->outputs[output].name, (int)i, s.variance,
                  l.variance, s.bound, l.bound, s.magnitude, l.magnitude);
        }
    }
}

static void check_groups_of(int64_t n, bool training, ts_random *random) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("batch_norm_backward"), TS_F32);
    spec.dims[dim_at(spec.op, "n")] = n;
    spec.dims[dim_at(spec.op, "c")] = 3;
    spec.options[TS_NORM_TRAINING] = training;
    ts_problem problem = random_problem(&spec, -1, random, &arena);
    ts_rounding rounding = ts_rounding_settle(&problem, &(ts_precision){0});
    compare_ways(&problem, rounding);
    /* largest_dy, largest_x and the sum of a only multiply eta, so make eta large enough to see. */
    rounding.eta = rounding.u;
    compare_ways(&problem, rounding);
    ts_arena_clear(&arena);
}

/* Under one vector, exactly one, one and a rest, and a second chunk that is under one. */
TEST(the_kept_sums_give_the_bounds_that_the_elements_do) {
    static const int64_t lengths[] = {5, 8, 13, TS_RUN + 3};
    for (ts_simd path = 0; path < TS_SIMD_COUNT; path++) {
        ts_random random = ts_random_start(1, 0);
        for (int i = 0; ts_simd_available(path) && i < TS_COUNT(lengths); i++) {
            ts_simd_force(path);
            check_groups_of(lengths[i], true, &random);
            check_groups_of(lengths[i], false, &random);
        }
    }
}

/* Both are subnormal in f32, though their sum is not. A kernel that flushes them divides by 0. */
TEST(a_running_variance_may_underflow_as_well_as_eps) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("batch_norm"), TS_F32);
    spec.options[TS_NORM_TRAINING] = 0;
    spec.options[TS_NORM_EPS] = 1e-38;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_NORM_X], 1);
    FILL(problem.inputs[TS_NORM_WEIGHT], 1);
    FILL(problem.inputs[TS_NORM_RUNNING_VAR], 1e-38);
    ts_reference reference;
    ts_problem_solve(&problem, &reference, &arena);
    ts_rounding rounding = ts_rounding_settle(&problem, &(ts_precision){0});
    ts_error_bound y = bounds_of(&problem, &reference, rounding).of[TS_NORM_Y][0];
    CHECK(y.edges & TS_EDGE_ILL_CONDITIONED, "y has W %g and edges %u", y.bound, y.edges);
    ts_arena_clear(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kept_sums_give_the_bounds_that_the_elements_do),
        cmocka_unit_test(a_running_variance_may_underflow_as_well_as_eps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
