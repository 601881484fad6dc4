/* A result depends on the values alone: not on the SIMD path, the layout, or the number of blocks.
 */
#include "core/simd.h"
#include "kernels/fused/fused.h"
#include "tests/kernels/fused/problems.h"

static void check_same(const ts_problem *problem, const operands *a, const operands *b) {
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        const ts_tensor *first = &a->outputs[output];
        for (int64_t i = 0; first->present && i < ts_tensor_count(first); i++) {
            double one = ts_load(first->dtype, first->data, i);
            double other = ts_tensor_get(&b->outputs[output], i);
            CHECK(same_value(one, other), "%s: %s[%ld] is %a and then %a", show_problem(problem),
                  problem->op->outputs[output].name, (long)i, one, other);
        }
    }
}

/* A few values that take the unusual branches. */
static void spoil(const ts_problem *problem, ts_random *random) {
    static const double values[] = {NAN, INFINITY, -INFINITY, 3e38, -1e30, 1e-40, 6e4, -0.0};
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        const ts_tensor *input = &problem->inputs[i];
        int64_t count = input->present && input->dtype != TS_I64 ? ts_tensor_count(input) : 0;
        if (count > 0 && ts_random_chance(random, 0.25)) {
            ts_tensor_set(input, ts_random_between(random, 0, count - 1),
                          values[ts_random_between(random, 0, TS_COUNT(values) - 1)]);
        }
    }
}

typedef void comparison(const char *kernel, const ts_problem *problem, ts_random *random);

static void compare_op(comparison *compare, const char *kernel, const ts_op *op, ts_dtype dtype) {
    ts_random random = ts_random_start(dtype + strlen(kernel), strlen(op->name));
    for (int i = 0; i < 5; i++) {
        ts_problem_spec spec = draw_spec(op, dtype, &random);
        ts_problem problem = fill_problem(&spec, &random);
        spoil(&problem, &random);
        compare(kernel, &problem, &random);
        ts_arena_clear(&test_arena);
    }
}

static void compare_all(comparison *compare) {
    for (const ts_op *const *op = ts_ops_with_kernels; *op; op++) {
        for (ts_dtype dtype = 0; dtype < TS_I64; dtype++) {
            compare_op(compare, "fused", *op, dtype);
        }
        if (strcmp((*op)->name, "matmul") == 0 || strncmp((*op)->name, "sdpa", 4) == 0) {
            compare_op(compare, "fused+a100+tf32", *op, TS_F32);
            compare_op(compare, "fused+h100+p-rounded", *op, TS_BF16);
            compare_op(compare, "fused+b200+f16-acc", *op, TS_E4M3);
        }
    }
}

static operands run(const char *kernel, const ts_problem *problem, operands it) {
    assert_int_equal(call_kernel(kernel, problem->op->name, &it), TS_DONE);
    return it;
}

static void compare_paths(const char *kernel, const ts_problem *problem, ts_random *random) {
    (void)random;
    ts_simd best = ts_simd_path;
    ts_simd_force(TS_SIMD_PORTABLE);
    operands portable = run(kernel, problem, dense_operands(problem));
    for (ts_simd path = TS_SIMD_AVX2; path < TS_SIMD_COUNT; path++) {
        if (ts_simd_available(path)) {
            ts_simd_force(path);
            operands vector = run(kernel, problem, dense_operands(problem));
            check_same(problem, &portable, &vector);
        }
    }
    ts_simd_force(best);
}

static void compare_layouts(const char *kernel, const ts_problem *problem, ts_random *random) {
    operands dense = run(kernel, problem, dense_operands(problem));
    operands scattered = run(kernel, problem, scattered_operands(problem, random));
    check_same(problem, &dense, &scattered);
}

/* Each input repeats itself along one axis: once by a stride of zero, and once written out. */
static void compare_broadcasts(const char *kernel, const ts_problem *problem, ts_random *random) {
    operands broadcast = dense_operands(problem);
    operands written = dense_operands(problem);
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        ts_tensor *input = &broadcast.inputs[i];
        if (input->present && input->rank > 0) {
            input->strides[ts_random_between(random, 0, input->rank - 1)] = 0;
            written.inputs[i] = ts_tensor_dense(input, &test_arena);
        }
    }
    written = run(kernel, problem, written);
    broadcast = run(kernel, problem, broadcast);
    check_same(problem, &written, &broadcast);
}

static void compare_grids(const char *name, const ts_problem *problem, ts_random *random) {
    ts_error error;
    ts_kernel kernel;
    ts_kernel_request request = {name, problem->op->name, TS_CPU};
    CHECK_OK(ts_kernel_open(&request, &test_arena, &kernel, &error));
    ts_fused *fused = kernel.state;
    ts_launcher wider = {fused->launcher->launch, ts_random_between(random, 2, 7)};
    fused->launcher = &wider;
    operands one = run(name, problem, dense_operands(problem));
    operands many = dense_operands(problem);
    assert_int_equal(call_opened(&kernel, request.op, &many), TS_DONE);
    check_same(problem, &one, &many);
}

TEST(on_every_simd_path) {
    compare_all(compare_paths);
}

TEST(in_every_layout) {
    compare_all(compare_layouts);
}

TEST(with_strides_of_zero) {
    compare_all(compare_broadcasts);
}

TEST(with_any_number_of_resident_blocks) {
    compare_all(compare_grids);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_every_simd_path),
        cmocka_unit_test(in_every_layout),
        cmocka_unit_test(with_strides_of_zero),
        cmocka_unit_test(with_any_number_of_resident_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}
