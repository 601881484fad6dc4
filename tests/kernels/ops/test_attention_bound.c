/* Correct ways to normalise attention, each on inputs that it rounds badly, must stay within W. */
#include "kernels/ops/error_bound.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;

/* One query of one element, whose scores are k itself. */
static ts_problem one_query(ts_dtype dtype, int64_t keys) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("sdpa"), dtype);
    const int64_t dims[] = {1, 1, 1, 1, keys, 1};
    memcpy(spec.dims, dims, sizeof dims);
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPA_Q], 1);
    return problem;
}

static void keep_bound(void *context, const ts_error_bounds *bounds) {
    assert_int_equal(bounds->edges[0], 0);
    *(double *)context = bounds->bound[0];
}

/* The error of `out`, as a share of its W. */
static double share_of_bound(const ts_problem *problem, double out) {
    ts_reference reference;
    ts_problem_solve(problem, &reference, &arena);
    double W = 0;
    ts_bound_request request = {ts_rounding_settle(problem, &(ts_precision){0}),
                                .needs_bounds = true, .receive = keep_bound, .context = &W};
    request.wanted[TS_SDPA_OUT] = (ts_wanted){1, (const int64_t[]){0}};
    ts_bound_ask(problem, &reference, &request, &arena);
    double share = fabs(out - reference.values[TS_SDPA_OUT][0]) / W;
    ts_arena_clear(&arena);
    return share;
}

/* Split-K weights each part's O by exp(its lse - the whole's). Here each part is one key. */
TEST(parts_may_be_merged_through_a_rounded_lse) {
    ts_problem problem = one_query(TS_F32, 2);
    FILL(problem.inputs[TS_SDPA_K], 1000);
    FILL(problem.inputs[TS_SDPA_V], 1);
    float lse = 1000 + logf(2);
    double share = share_of_bound(&problem, 2 * expf(1000 - lse));
    CHECK(share > 0.05 && share <= 1, "the error is %g W", share);
}

/* The few keys whose v is 1 have a P that f16 rounds up by nearly half an ulp. The many others have
 * one that it rounds down, so the numerator's error and the denominator's add up. */
TEST(the_denominator_may_be_the_sum_of_the_rounded_p) {
    const int64_t few = 16;
    const int64_t keys = 300;
    const double rounds_up = -1377 * 0x1p-11;
    const double rounds_down = -1379 * 0x1p-11;
    ts_problem problem = one_query(TS_F16, keys);
    double numerator = 0;
    double denominator = 1; /* the first key has the largest score, 0 */
    for (int64_t j = 1; j < keys; j++) {
        double s = j <= few ? rounds_up : rounds_down;
        double v = j <= few ? 1 : 0;
        double p = round(exp(s) * 0x1p11) * 0x1p-11;
        ts_tensor_set(&problem.inputs[TS_SDPA_K], j, s);
        ts_tensor_set(&problem.inputs[TS_SDPA_V], j, v);
        numerator += p * v;
        denominator += p;
    }
    double share = share_of_bound(&problem, numerator / denominator);
    CHECK(share > 0.5 && share <= 1, "the error is %g W", share);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_may_be_merged_through_a_rounded_lse),
        cmocka_unit_test(the_denominator_may_be_the_sum_of_the_rounded_p),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
