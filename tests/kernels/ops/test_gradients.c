/* Each backward op against numerical differentiation of its forward op, and the saved results that
 * `derive` makes against that forward op's reference. */
#include "tests/kernels/ops/problems.h"
#include "tests/support/check.h"

static ts_arena arena;

static const char *const forwards[] = {"batch_norm", "layer_norm", "rms_norm",     "group_norm",
                                       "softmax",    "sdpa",       "cross_entropy"};

static int input_at(const ts_op *op, const char *name) {
    return ts_name_find(TS_ALL_NAMES(op->inputs), name);
}

/* What the forward op saves under this name. In eval mode it is the running statistics. */
static double saved_value(const ts_problem *forward, const ts_reference *results, const char *name,
                          int64_t index) {
    int output = ts_name_find(TS_ALL_NAMES(forward->op->outputs), name);
    if (results->values[output]) {
        return results->values[output][index];
    }
    if (strcmp(name, "mean") == 0) {
        return ts_tensor_get(&forward->inputs[TS_NORM_RUNNING_MEAN], index);
    }
    return 1 / sqrt(ts_tensor_get(&forward->inputs[TS_NORM_RUNNING_VAR], index) +
                    forward->options[TS_NORM_EPS]);
}

static bool is_saved(const ts_problem *problem, int input) {
    ts_role role = problem->op->inputs[input].role;
    return problem->inputs[input].present && (role == TS_RESULT || role == TS_STATISTIC);
}

typedef struct pair {
    ts_problem forward, backward;
    ts_reference results;
} pair;

/* The two share their inputs' memory. The backward op's saved results are the derived ones. */
static pair random_pair(const char *name, int64_t high, ts_random *random) {
    ts_problem_spec spec = random_spec(op_named(name), TS_F64, 2, high, random);
    pair p = {random_problem(&spec, 0, random, &arena)};
    ts_problem_solve(&p.forward, &p.results, &arena);
    const ts_op *op = op_named(ts_arena_format(&arena, "%s_backward", name));
    ts_problem_spec back = ts_problem_spec_start(op, TS_F64);
    memcpy(back.dims, spec.dims, sizeof back.dims);
    memcpy(back.options, spec.options, sizeof back.options);
    if (option_at(op, "saved") >= 0) {
        back.options[option_at(op, "saved")] = ts_random_chance(random, 0.5);
    }
    p.backward = random_problem(&back, 0, random, &arena);
    unsigned saved = 0;
    for (int i = 0; i < ts_op_input_count(op); i++) {
        int shared = input_at(spec.op, op->inputs[i].name);
        if (shared >= 0) {
            p.backward.inputs[i] = p.forward.inputs[shared];
        }
        saved |= (unsigned)is_saved(&p.backward, i) << i;
    }
    if (saved) {
        op->derive(&p.backward, saved, 1, &arena);
    }
    return p;
}

static const ts_tensor *upstream_of(const ts_problem *backward) {
    int input = 0;
    while (backward->op->inputs[input].role != TS_GRADIENT) {
        input++;
    }
    return &backward->inputs[input];
}

/* The sum of the upstream gradient times the forward result. */
static double loss_of(const pair *p) {
    ts_mark mark = ts_arena_mark(&arena);
    ts_reference results;
    ts_problem_solve(&p->forward, &results, &arena);
    double loss = 0;
    for (int64_t i = 0; i < ts_tensor_count(&p->forward.outputs[0]); i++) {
        loss += ts_tensor_get(upstream_of(&p->backward), i) * results.values[0][i];
    }
    ts_arena_rewind(&arena, mark);
    return isnan(loss) && p->forward.outputs[0].rank == 0 ? 0 : loss; /* a mean of no rows */
}

/* Five points, so that the error is of order step^4. */
static double slope(const pair *p, const ts_tensor *input, int64_t index) {
    static const double weights[] = {1, -8, 0, 8, -1};
    const double step = 0x1p-15;
    double centre = ts_tensor_get(input, index);
    double sum = 0;
    for (int i = 0; i < TS_COUNT(weights); i++) {
        ts_tensor_set(input, index, centre + (i - 2) * step);
        sum += weights[i] * loss_of(p);
    }
    ts_tensor_set(input, index, centre);
    return sum / (12 * step);
}

static void check_gradients(pair *p) {
    const ts_op *op = p->backward.op;
    for (int i = 0; i < TS_MAX_INPUTS; i++) {
        const ts_tensor *saved = &p->backward.inputs[i];
        for (int64_t at = 0; is_saved(&p->backward, i) && at < ts_tensor_count(saved); at++) {
            ts_tensor_set(saved, at, saved_value(&p->forward, &p->results, saved->name, at));
        }
    }
    ts_reference gradients;
    ts_problem_solve(&p->backward, &gradients, &arena);
    for (int output = 0; output < ts_op_output_count(op); output++) {
        const char *name = op->outputs[output].name;
        const ts_tensor *input = &p->forward.inputs[input_at(p->forward.op, name + 1)];
        for (int64_t at = 0; input->present && at < ts_tensor_count(input); at++) {
            double wanted = slope(p, input, at);
            double got = gradients.values[output][at];
            CHECK(fabs(got - wanted) < 1e-7 * (1 + fabs(wanted)), "%s %s[%ld] is %.12g, not %.12g",
                  op->name, name, (long)at, got, wanted);
        }
    }
}

TEST(backward_ops_are_the_slopes_of_their_forward_ops) {
    ts_random random = ts_random_start(1, 0);
    for (int round = 0; round < 20 * TS_COUNT(forwards); round++) {
        pair p = random_pair(forwards[round / 20], 4, &random);
        check_gradients(&p);
        ts_arena_clear(&arena);
    }
}

TEST(derived_results_are_the_forward_reference) {
    ts_random random = ts_random_start(2, 0);
    int64_t compared = 0;
    for (int round = 0; round < 20 * TS_COUNT(forwards); round++) {
        pair p = random_pair(forwards[round / 20], 40, &random);
        bool has_forward = p.forward.outputs[1].present; /* softmax and eval mode draw theirs */
        for (int i = 0; has_forward && i < TS_MAX_INPUTS; i++) {
            const ts_tensor *saved = &p.backward.inputs[i];
            for (int64_t at = 0; is_saved(&p.backward, i) && at < ts_tensor_count(saved); at++) {
                double wanted = saved_value(&p.forward, &p.results, saved->name, at);
                double got = ts_tensor_get(saved, at);
                wanted = wanted == -INFINITY ? 0 : wanted; /* the lse of an empty row */
                CHECK(got == wanted || fabs(got - wanted) < 1e-13 * (1 + fabs(wanted)),
                      "%s %s[%ld] is %.17g, not %.17g", p.backward.op->name, saved->name, (long)at,
                      got, wanted);
                compared++;
            }
        }
        ts_arena_clear(&arena);
    }
    assert_true(compared > 1000);
}

TEST(derived_probabilities_sum_to_one) {
    ts_random random = ts_random_start(3, 0);
    ts_problem_spec spec = random_spec(op_named("softmax_backward"), TS_F64, 100, 100, &random);
    ts_problem problem = random_problem(&spec, 0, &random, &arena);
    for (int64_t row = 0; row < 100; row++) {
        double sum = 0;
        for (int64_t col = 0; col < 100; col++) {
            sum += fabs(ts_tensor_get(&problem.inputs[TS_SOFTMAXB_Y], 100 * row + col));
        }
        assert_true(fabs(sum - 1) < 1e-14);
    }
}

TEST(derived_targets_are_valid_and_some_are_ignored) {
    ts_random random = ts_random_start(4, 0);
    int64_t ignored = 0;
    for (int round = 0; round < 40; round++) {
        ts_problem_spec spec = random_spec(op_named("cross_entropy"), TS_F32, 10, 10, &random);
        spec.options[TS_XENT_IGNORE_INDEX] = -100;
        ts_problem problem = random_problem(&spec, 0, &random, &arena);
        ts_error error;
        CHECK_OK(spec.op->check(&problem, &error));
        for (int64_t row = 0; row < 10; row++) {
            ignored += ts_tensor_get(&problem.inputs[TS_XENT_TARGET], row) == -100;
        }
    }
    assert_in_range(ignored, 15, 100); /* an eighth of 400 */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backward_ops_are_the_slopes_of_their_forward_ops),
        cmocka_unit_test(derived_results_are_the_forward_reference),
        cmocka_unit_test(derived_probabilities_sum_to_one),
        cmocka_unit_test(derived_targets_are_valid_and_some_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
