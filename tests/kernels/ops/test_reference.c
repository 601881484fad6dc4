/* The references against MPFR, on every SIMD path, and on empty tensors. */
#include "core/simd.h"
#include "kernels/ops/attention/reference.h"
#include "tests/kernels/ops/oracle.h"
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;

/* Each element must be within `tolerance` of the exact one, times 1 + the output's largest. */
static void check_against_mpfr(const ts_problem *problem, double tolerance) {
    ts_reference ours;
    ts_problem_solve(problem, &ours, &arena);
    ts_reference exact = oracle_solve(problem, (oracle_noise){0}, &arena);
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        int64_t count = exact.values[output] ? ts_tensor_count(&problem->outputs[output]) : 0;
        double largest = 0;
        for (int64_t i = 0; i < count; i++) {
            double size = fabs(exact.values[output][i]);
            largest = isfinite(size) ? fmax(largest, size) : largest;
        }
        for (int64_t i = 0; i < count; i++) {
            double got = ours.values[output][i];
            double wanted = exact.values[output][i];
            CHECK(same_value(got, wanted) || fabs(got - wanted) <= tolerance * (1 + largest),
                  "%s %s[%ld] is %.17g, not %.17g", problem->op->name,
                  problem->outputs[output].name, (long)i, got, wanted);
        }
    }
    ts_arena_clear(&arena);
}

TEST(every_op_matches_mpfr_in_every_dtype) {
    ts_random random = ts_random_start(1, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int round = 0; round < 60; round++) {
            ts_problem_spec spec = random_spec(*op, (ts_dtype)(round % TS_I64), 1, 6, &random);
            ts_problem problem = random_problem(&spec, 0, &random, &arena);
            check_against_mpfr(&problem, 1e-13);
        }
    }
}

/* Each dim in turn is long enough to cross the runs, blocks and tiles that references work in. */
TEST(long_axes_match_mpfr) {
    ts_random random = ts_random_start(2, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int dim = 0; dim < ts_op_dim_count(*op); dim++) {
            ts_problem_spec spec = random_spec(*op, TS_F32, 2, 2, &random);
            spec.dims[dim] = (*op)->multiplies_matrices ? 261 : 2051;
            ts_problem problem = random_problem(&spec, 0, &random, &arena);
            check_against_mpfr(&problem, 1e-13);
        }
    }
}

/* Scales that all differ, ragged last blocks, and more than one band of rows and of terms. */
TEST(every_scaling_matches_mpfr_across_its_blocks) {
    static const int64_t shapes[][3] = {{3, 4, 33}, {2, 3, 300}, {260, 2, 47}};
    ts_random random = ts_random_start(8, 0);
    for (int round = 0; round < (TS_SCALING_NVFP4 + 1) * TS_COUNT(shapes); round++) {
        ts_problem_spec spec = ts_problem_spec_start(op_named("scaled_matmul"), TS_F32);
        int scaling = round / TS_COUNT(shapes);
        spec.options[TS_SCALED_SCALING] = scaling;
        memcpy(spec.dims, shapes[round % TS_COUNT(shapes)], sizeof shapes[0]);
        ts_problem problem = random_problem(&spec, 0, &random, &arena);
        for (int i = TS_SCALED_A_SCALE; i <= TS_SCALED_B_GLOBAL; i++) {
            const ts_tensor *scales = &problem.inputs[i];
            for (int64_t at = 0; scales->present && at < ts_tensor_count(scales); at++) {
                ts_tensor_set(scales, at, exp2(8 * ts_random_unit(&random) - 4));
            }
        }
        check_against_mpfr(&problem, 1e-13);
    }
}

/* A plain two-pass mean would be wrong by 1e-9 of the spread here. */
TEST(an_offset_of_1e7_spreads_costs_no_accuracy) {
    ts_random random = ts_random_start(3, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int round = 0; !(*op)->multiplies_matrices && round < 12; round++) {
            ts_problem_spec spec = random_spec(*op, TS_F64, 3, 7, &random);
            ts_problem problem = random_problem(&spec, 1e7, &random, &arena);
            check_against_mpfr(&problem, 1e-13);
        }
    }
}

TEST(nonfinite_logits_and_data_go_where_mpfr_takes_them) {
    static const char *const names[] = {"softmax",    "log_softmax", "sum",
                                        "var_mean",   "layer_norm",  "rms_norm",
                                        "batch_norm", "matmul",      "cross_entropy_backward"};
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    ts_random random = ts_random_start(4, 0);
    for (int round = 0; round < 12 * TS_COUNT(names); round++) {
        ts_problem_spec spec = random_spec(op_named(names[round / 12]), TS_F32, 2, 6, &random);
        ts_problem problem = random_problem(&spec, 0, &random, &arena);
        int64_t at = ts_random_between(&random, 0, ts_tensor_count(&problem.inputs[0]) - 1);
        ts_tensor_set(&problem.inputs[0], at, specials[round % 3]);
        check_against_mpfr(&problem, 1e-13);
    }
}

TEST(a_hidden_key_does_not_reach_the_output) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("sdpa"), TS_F32);
    spec.dims[dim_at(spec.op, "q_len")] = spec.dims[dim_at(spec.op, "kv_len")] = 3;
    spec.options[TS_SDPA_CAUSAL] = TS_CAUSAL_TOP_LEFT;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPA_K], 0, 0, NAN);
    FILL(problem.inputs[TS_SDPA_V], 5, INFINITY, 1);
    ts_reference reference;
    ts_problem_solve(&problem, &reference, &arena);
    const double *out = reference.values[TS_SDPA_OUT];
    assert_true(out[0] == 5 && out[1] == INFINITY && isnan(out[2]));
}

/* With one key every P is 1, so a query head's share of dV is its dO. */
TEST(the_reference_keeps_the_squares_of_all_the_heads_shares) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("sdpa_backward"), TS_F32);
    spec.dims[TS_DIM_GROUP] = 3;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPAB_DOUT], 2, -3, 5);
    ts_reference reference;
    ts_problem_solve(&problem, &reference, &arena);
    const ts_head_squares *squares = reference.kept;
    assert_true(reference.values[TS_SDPAB_DV][0] == 2 - 3 + 5 && squares->dv[0] == 4 + 9 + 25);
}

/* With equal scores, the rows of an identity v show which keys each query sees. */
static void check_sight(int causal, int window, int queries, int keys, const char *wanted) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("sdpa"), TS_F32);
    memcpy(spec.dims, (int64_t[]){1, 1, 1, 4, 5, 1, 5}, 7 * sizeof(int64_t));
    spec.options[TS_SDPA_CAUSAL] = causal;
    spec.options[TS_SDPA_WINDOW] = window;
    spec.absent = 1U << TS_SDPA_MASK;
    ts_problem problem = empty_problem(&spec, &arena);
    FILL(problem.inputs[TS_SDPA_V], 1, 0, 0, 0, 0, 0);
    FILL(problem.inputs[TS_SDPA_Q_LENGTHS], queries);
    FILL(problem.inputs[TS_SDPA_KV_LENGTHS], keys);
    ts_reference reference;
    ts_problem_solve(&problem, &reference, &arena);
    char seen[] = "..... ..... ..... .....";
    for (int i = 0; i < 20; i++) {
        seen[i + i / 5] = reference.values[TS_SDPA_OUT][i] > 0 ? 'x' : '.';
    }
    assert_string_equal(seen, wanted);
}

TEST(lengths_and_windows_hide_what_the_manual_says) {
    check_sight(TS_CAUSAL_NO, 0, 3, 4, "xxxx. xxxx. xxxx. .....");
    check_sight(TS_CAUSAL_NO, 2, 4, 5, "xx... xxx.. .xxx. ..xxx");
    check_sight(TS_CAUSAL_TOP_LEFT, 2, 4, 2, "x.... xx... .x... .....");
    check_sight(TS_CAUSAL_BOTTOM_RIGHT, 0, 2, 4, "xxx.. xxxx. ..... .....");
    check_sight(TS_CAUSAL_BOTTOM_RIGHT, 2, 2, 5, "..xx. ...xx ..... .....");
    check_sight(TS_CAUSAL_BOTTOM_RIGHT, 1, 4, 2, "..... ..... x.... .x...");
}

TEST(empty_tensors_are_ordinary) {
    ts_random random = ts_random_start(5, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int round = 0; round < 4 * ts_op_dim_count(*op); round++) {
            ts_problem_spec spec = random_spec(*op, TS_BF16, 1, 3, &random);
            spec.dims[round / 4] = 0;
            ts_problem problem = random_problem(&spec, 0, &random, &arena);
            check_against_mpfr(&problem, 1e-13);
        }
    }
}

static void check_same_bits(const void *a, const void *b, size_t size, const ts_problem *problem) {
    CHECK(size == 0 || memcmp(a, b, size) == 0, "%s differs on %s", problem->op->name,
          ts_simd_name(ts_simd_path));
}

static void check_path(const ts_problem_spec *spec, ts_simd path) {
    ts_problem problems[2];
    ts_reference references[2];
    for (int i = 0; i < 2; i++) {
        ts_random random = ts_random_start(7, 0);
        ts_simd_force(i == 0 ? TS_SIMD_PORTABLE : path);
        problems[i] = random_problem(spec, 3, &random, &arena);
        ts_problem_solve(&problems[i], &references[i], &arena);
    }
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *input = &problems[0].inputs[i];
        check_same_bits(input->data, problems[1].inputs[i].data,
                        input->present ? ts_tensor_bytes(input) : 0, problems);
    }
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        int64_t count = references[0].values[i] ? ts_tensor_count(&problems[0].outputs[i]) : 0;
        check_same_bits(references[0].values[i], references[1].values[i],
                        (size_t)count * sizeof(double), problems);
    }
    ts_arena_clear(&arena);
}

TEST(every_simd_path_derives_and_solves_to_the_same_bits) {
    ts_simd best = ts_simd_path;
    ts_random random = ts_random_start(6, 0);
    for (const ts_op *const *op = ts_ops; *op; op++) {
        for (int round = 0; round < 6; round++) {
            ts_problem_spec spec = random_spec(*op, TS_F64, 2, 70, &random);
            for (int path = 0; path < TS_SIMD_COUNT; path++) {
                if (ts_simd_available((ts_simd)path)) {
                    check_path(&spec, (ts_simd)path);
                }
            }
        }
    }
    ts_simd_force(best);
}

TEST(a_target_past_the_last_class_is_refused) {
    ts_problem_spec spec = ts_problem_spec_start(op_named("cross_entropy"), TS_F32);
    ts_problem problem = empty_problem(&spec, &arena);
    ts_error error;
    FILL(problem.inputs[TS_XENT_TARGET], -100);
    CHECK_OK(spec.op->check(&problem, &error));
    FILL(problem.inputs[TS_XENT_TARGET], 2);
    CHECK_FAILS(spec.op->check(&problem, &error), "target[0] is 2, but x has 2 classes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_matches_mpfr_in_every_dtype),
        cmocka_unit_test(long_axes_match_mpfr),
        cmocka_unit_test(every_scaling_matches_mpfr_across_its_blocks),
        cmocka_unit_test(an_offset_of_1e7_spreads_costs_no_accuracy),
        cmocka_unit_test(nonfinite_logits_and_data_go_where_mpfr_takes_them),
        cmocka_unit_test(a_hidden_key_does_not_reach_the_output),
        cmocka_unit_test(the_reference_keeps_the_squares_of_all_the_heads_shares),
        cmocka_unit_test(lengths_and_windows_hide_what_the_manual_says),
        cmocka_unit_test(empty_tensors_are_ordinary),
        cmocka_unit_test(every_simd_path_derives_and_solves_to_the_same_bits),
        cmocka_unit_test(a_target_past_the_last_class_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
