/* Which rows a sample has, and that they make a problem with the whole one's answers. */
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "cases/sample.h"
#include "tests/support/check.h"

#include <math.h>

static ts_arena arena;

static const ts_sample *plan_of(const char *text) {
    ts_error error = {0};
    ts_case recipe;
    CHECK_OK(ts_case_parse(text, NULL, &recipe, &error));
    return ts_sample_plan(&recipe, &arena);
}

/* Of the first input, along one axis. */
static bool has(const ts_sample *sample, int axis, int64_t entry) {
    bool found = false;
    for (int64_t i = 0; i < sample->part.inputs[0].shape[axis]; i++) {
        found = found || sample->places[0][axis][i] == entry;
    }
    return found;
}

TEST(rows_lie_on_both_sides_of_every_wrap) {
    const ts_sample *sample = plan_of("softmax dtype=bf16 rows=5000000 cols=1000 sample=4");
    /* 2^30, 2^31 and 2^32 elements fall inside these rows. The first two are 2^31 and 2^32 bytes.
     */
    const int64_t wraps[] = {1073741, 2147483, 4294967};
    for (int i = 0; i < TS_COUNT(wraps); i++) {
        assert_true(has(sample, 0, wraps[i] - 1) && has(sample, 0, wraps[i]) &&
                    has(sample, 0, wraps[i] + 1));
    }
    assert_true(has(sample, 0, 0) && has(sample, 0, 4999999));
    assert_int_equal(sample->part.dims[0], 9 + 2 + 4);
}

TEST(heads_lie_on_both_sides_too) {
    /* A head of q has 2^20 elements, so head 2,048 starts at 2^31: head 48 of batch entry 20. */
    const ts_sample *sample = plan_of(
        "sdpa dtype=bf16 batch=30 kv_heads=50 group=2 q_len=8192 kv_len=1 head_dim=128 sample=1");
    assert_true(has(sample, 0, 20) && has(sample, 1, 47) && has(sample, 1, 48));
    assert_true(has(sample, 0, 29) && has(sample, 1, 99) && has(sample, 1, 0));
}

static void check_same_answers(const ts_instance *whole, const ts_instance *part) {
    ts_reference all, some;
    ts_problem_solve(&whole->problem, &all, &arena);
    ts_problem_solve(&part->problem, &some, &arena);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        bool is_judged = part->sample->judged >> i & 1;
        for (int64_t at = 0; is_judged && at < ts_tensor_count(&part->problem.outputs[i]); at++) {
            double expected = all.values[i][ts_whole_index(part, i, at)];
            double actual = some.values[i][at];
            assert_true(actual == expected || (isnan(actual) && isnan(expected)));
        }
    }
}

/* Returns whether the sample left anything out. */
static bool check_case(ts_case recipe) {
    ts_error error = {0};
    ts_instance whole, part;
    ts_arena_clear(&arena);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        recipe.layouts[i] = (ts_layout){TS_DENSE};
        if (recipe.fills[i].dist != TS_DERIVED) {
            recipe.fills[i] = ts_usual_fill(&recipe.spec.op->inputs[i]);
        }
    }
    recipe.channels_last_outputs = false;
    CHECK_OK(ts_case_make(&recipe, &arena, &whole, &error));
    recipe.sample = 1;
    CHECK_OK(ts_case_make(&recipe, &arena, &part, &error));
    check_same_answers(&whole, &part);
    return memcmp(whole.problem.dims, part.problem.dims, sizeof part.problem.dims) != 0;
}

TEST(a_sample_of_any_op_has_the_answers_of_the_whole) {
    ts_error error = {0};
    ts_random random = ts_random_start(1, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        ts_suite suite = {.kernel_set = ts_kernel_set_start(*op), .explores = true};
        int smaller = 0;
        for (int i = 0; (*op)->independent_dims && i < 100; i++) {
            ts_case recipe = ts_draw_from(&suite, &random);
            for (int dim = 0; dim < TS_MAX_DIMS; dim++) {
                int64_t *length = &recipe.spec.dims[dim];
                bool is_independent = (*op)->independent_dims & TS_AXIS(dim);
                *length = is_independent && *length > 0 ? 4 + *length % 4 : ts_min(*length, 9);
            }
            smaller += ts_problem_spec_can_be_sampled(&recipe.spec, &error) && check_case(recipe);
        }
        assert_true(smaller > 0 || !(*op)->independent_dims);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_lie_on_both_sides_of_every_wrap),
        cmocka_unit_test(heads_lie_on_both_sides_too),
        cmocka_unit_test(a_sample_of_any_op_has_the_answers_of_the_whole),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ts_arena_free(&arena);
    return failed;
}
