/* Drawing cases from a config, and their text. */
#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "core/op_operands.h"
#include "tests/support/check.h"

static ts_arena arena;

static ts_config config_of(const char *text) {
    ts_error error = {0};
    ts_config config;
    CHECK_OK(ts_config_parse("test", text, strlen(text), &arena, &config, &error));
    return config;
}

static ts_instance made(const ts_case *recipe) {
    ts_error error = {0};
    ts_instance instance;
    CHECK_OK(ts_case_make(recipe, &arena, &instance, &error));
    return instance;
}

static void check_same_tensor(const ts_tensor *a, const ts_placement *at_a, const ts_tensor *b,
                              const ts_placement *at_b) {
    assert_true(a->present == b->present);
    if (a->present) {
        assert_true(a->dtype == b->dtype && ts_tensor_same_shape(a, b) &&
                    at_a->offset == at_b->offset);
        assert_memory_equal(ts_placed(a, at_a).strides, ts_placed(b, at_b).strides,
                            sizeof a->strides);
    }
}

static void check_text_replays(const ts_case *drawn) {
    ts_error error = {0};
    ts_case parsed;
    const char *text = ts_case_text(drawn, &arena);
    CHECK(ts_case_parse(text, NULL, &parsed, &error), "%s: %s", text, error.message);
    assert_string_equal(ts_case_text(&parsed, &arena), text);
    ts_instance a = made(drawn);
    ts_instance b = made(&parsed);
    CHECK(ts_instance_hash(&a) == ts_instance_hash(&b), "%s", text);
    assert_memory_equal(a.problem.options, b.problem.options, sizeof a.problem.options);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        check_same_tensor(&a.problem.inputs[i], &a.inputs[i], &b.problem.inputs[i], &b.inputs[i]);
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        check_same_tensor(&a.problem.outputs[i], &a.outputs[i], &b.problem.outputs[i],
                          &b.outputs[i]);
    }
}

TEST(a_wild_cases_text_gives_the_same_tensors) {
    for (int op = 0; ts_ops[op]; op++) {
        ts_config config =
            config_of(ts_arena_format(&arena,
                                      "suites: {op: %s, kernels: k, unstated: wild, "
                                      "max_case_bytes: 20k, layout: [any, any, channels_last]}",
                                      ts_ops[op]->name));
        ts_mark mark = ts_arena_mark(&arena);
        for (int index = 0; index < 150; index++) {
            ts_case drawn = ts_draw_case(&config, 0, index);
            assert_true(ts_problem_spec_bytes(&drawn.spec) <= 20 << 10);
            check_text_replays(&drawn);
            ts_arena_rewind(&arena, mark);
        }
    }
}

/* Infinity less infinity is a negative NaN on x86, and a positive one on Arm. */
TEST(a_derived_nan_has_the_same_bits_on_every_processor) {
    ts_config config = config_of("suites: {op: layer_norm_backward, kernels: k, "
                                 "inputs: {x: {dist: constant, value: .inf}}}");
    ts_case drawn = ts_draw_case(&config, 0, 0);
    ts_instance instance = made(&drawn);
    const uint32_t *rstd = instance.problem.inputs[TS_NORMB_RSTD].data;
    assert_int_equal(rstd[0], 0x7fc00000);
}

static const char *text_of(const char *config_text, int suite, int64_t index) {
    ts_config config = config_of(config_text);
    ts_case drawn = ts_draw_case(&config, suite, index);
    return ts_case_text(&drawn, &arena);
}

TEST(a_case_depends_on_the_seed_the_name_and_the_index_alone) {
    const char *base = text_of("{seed: 1, suites: [{op: sdpa, kernels: a}]}", 0, 7);
    assert_string_equal(base, text_of("{seed: 1, suites: [{op: sum, kernels: a}, {op: sdpa, "
                                      "kernels: [b, c], cases: 9, rules: torch}]}",
                                      1, 7));
    assert_string_not_equal(base, text_of("{seed: 2, suites: [{op: sdpa, kernels: a}]}", 0, 7));
    assert_string_not_equal(base, text_of("{seed: 1, suites: [{op: sdpa, kernels: a}]}", 0, 8));
    assert_string_not_equal(base,
                            text_of("{seed: 1, suites: [{op: sdpa, name: b, kernels: a}]}", 0, 7));
}

TEST(ranges_are_uniform_and_inclusive_and_dims_can_be_named) {
    ts_config config =
        config_of("suites: {op: matmul, kernels: a, shape: {m: 2..5, n: [1, 9], k: m}}");
    const ts_op *op = config.suites[0].kernel_set.op;
    ts_names dims = TS_ALL_NAMES(op->dims);
    int seen[6][2] = {{0}};
    for (int index = 0; index < 8000; index++) {
        const ts_problem_spec spec = ts_draw_case(&config, 0, index).spec;
        int64_t m = spec.dims[ts_name_find(dims, "m")];
        assert_in_range(m, 2, 5);
        assert_true(spec.dims[ts_name_find(dims, "k")] == m);
        assert_true(spec.dims[ts_name_find(dims, "batch")] == TS_ABSENT);
        seen[m][spec.dims[ts_name_find(dims, "n")] == 9]++;
    }
    for (int cell = 0; cell < 8; cell++) {
        assert_in_range(seen[2 + cell / 2][cell % 2], 870, 1130); /* 4.4 deviations */
    }
}

static int count_cases_with(const char *config_text, const char *word) {
    int count = 0;
    for (int index = 0; index < 200; index++) {
        count += strstr(text_of(config_text, 0, index), word) != NULL;
    }
    return count;
}

TEST(attention_is_plain_unless_a_suite_asks_or_searches) {
    static const char *const sweep = "suites: {op: sdpa, kernels: a, inputs: wild, layout: any}";
    static const char *const search = "suites: {op: sdpa, kernels: a, unstated: wild}";
    static const char *const extras[] = {"v_head_dim=", "q_lengths=", "kv_lengths="};
    for (int i = 0; i < TS_COUNT(extras); i++) {
        assert_int_equal(count_cases_with(sweep, extras[i]), 0);
        assert_in_range(count_cases_with(search, extras[i]), 20, 75);
    }
    assert_int_equal(count_cases_with(sweep, " window=0 softcap=0 "), 200);
    assert_in_range(count_cases_with(search, " window=0 softcap=0 "), 85, 140); /* (3/4)^2 */
}

TEST(a_config_written_out_reads_back_the_same) {
    ts_config config = config_of(
        "{seed: 18446744073709551615, suites: [{op: sdpa, kernels: [a, b], against: b, timeout: "
        "0.5s,"
        " dtype: [bf16, f16], dtypes: {mask: f32}, shape: [{q_len: 1..9, kv_len: q_len}, {batch: "
        "2}],"
        " options: {scale: [0.1..0.3, -1], causal: [no, bottom-right]}, layout: any,"
        " inputs: {q: wild, mask: [none, {dist: constant, value: 0, special: -.inf}], others: "
        "uniform},"
        " rules: [decomp, {rule: either, atol: 1e-3}], precision: {rounded: [p], depth: 32}},"
        " {op: matmul, kernels: a, shape: {}}]}");
    const char *text = ts_config_text(&config, &arena);
    ts_config again = config_of(text);
    assert_string_equal(ts_config_text(&again, &arena), text);
    assert_null(ts_config_difference(&config, &again, &arena));
    for (int index = 0; index < 100; index++) {
        ts_case drawn = ts_draw_case(&config, index % 2, index);
        assert_string_equal(ts_case_text(&drawn, &arena), text_of(text, index % 2, index));
    }
}

TEST(layouts_give_the_strides_that_they_name) {
    static const struct {
        const char *layout;
        int64_t strides[4];
    } rows[] = {
        {"dense", {15, 5, 5, 1}},           {"channels_last", {15, 1, 15, 3}},
        {"permuted:0", {1, 2, 6, 6}},       {"stepped:2", {30, 10, 10, 2}},
        {"padded:3", {24, 8, 8, 1}},        {"broadcast:2", {5, 0, 5, 1}},
        {"unit_stride:77", {15, 5, 77, 1}},
    };
    ts_tensor tensor = {.rank = 4, .shape = {2, 3, 1, 5}};
    ts_tensor_set_dense_strides(&tensor);
    for (int i = 0; i < TS_COUNT(rows); i++) {
        ts_error error = {0};
        ts_layout layout;
        ts_placement placement;
        CHECK_OK(ts_layout_parse(rows[i].layout, &layout, &error));
        ts_layout_place(&layout, &tensor, &placement);
        assert_memory_equal(ts_placed(&tensor, &placement).strides, rows[i].strides, 32);
    }
}

TEST(a_wrong_case_text_says_what_is_wrong) {
    static const char *const rows[][2] = {
        {"softmx rows=1 cols=1", "did you mean \"softmax\""},
        {"softmax rows=1", "needs its dim cols"},
        {"softmax rows=1 cols=-1", "too small"},
        {"softmax rows=1 cols=1 x=none", "needs this input"},
        {"softmax rows=1 cols=1 x=uniform(2,1)", "low is above high"},
        {"softmax rows=1 cols=1 x=normal(0,1", "closing bracket"},
        {"softmax rows=1 cols=1 seed", "KEY=VALUE"},
        {"softmax rows=2e9 cols=2e9", "would take"},
    };
    for (int i = 0; i < TS_COUNT(rows); i++) {
        ts_error error = {0};
        ts_case recipe;
        CHECK_FAILS(ts_case_parse(rows[i][0], NULL, &recipe, &error), rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wild_cases_text_gives_the_same_tensors),
        cmocka_unit_test(a_derived_nan_has_the_same_bits_on_every_processor),
        cmocka_unit_test(a_case_depends_on_the_seed_the_name_and_the_index_alone),
        cmocka_unit_test(ranges_are_uniform_and_inclusive_and_dims_can_be_named),
        cmocka_unit_test(attention_is_plain_unless_a_suite_asks_or_searches),
        cmocka_unit_test(a_config_written_out_reads_back_the_same),
        cmocka_unit_test(layouts_give_the_strides_that_they_name),
        cmocka_unit_test(a_wrong_case_text_says_what_is_wrong),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ts_arena_free(&arena);
    return failed;
}
