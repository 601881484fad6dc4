/* What a declaration's dims mean to the search. */
#include "cases/config/custom_op.h"
#include "tests/support/check.h"

/* Counted as work, a limit of 8,192 would keep a search from ever growing a case. */
TEST(a_dim_that_only_limits_codes_is_no_work) {
    static const char text[] = "{name: turn, dims: {rows: 3, cols: 5, context: 8192},"
                               " inputs: {q: [rows, cols], at: {shape: [rows], below: context}},"
                               " outputs: {y: [rows, cols]}, reference: 'numpy:mine.py:turn'}";
    ts_arena arena = {0};
    ts_error error = {0};
    const ts_node *root;
    ts_custom_ops ops;
    CHECK_OK(ts_yaml_parse("test", text, strlen(text), &arena, &root, &error));
    CHECK_OK(ts_custom_ops_read(root, ".", &arena, &ops, &error));
    ts_problem_spec spec = ts_problem_spec_start(ops.items[0], TS_F32);
    assert_true(ts_problem_spec_work(&spec) == 15);
    ts_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_dim_that_only_limits_codes_is_no_work)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
