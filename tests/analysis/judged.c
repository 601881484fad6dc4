#include "tests/analysis/judged.h"

#include "analysis/measure/bias_test.h"
#include "tests/support/check.h"

judged judged_start(const ts_problem *problem, ts_arena *arena) {
    judged j = {*problem};
    ts_problem_solve(problem, &j.reference, arena);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (problem->outputs[i].present) {
            ts_tensor *output = &j.observed[i].tensor;
            *output = ts_tensor_new_like(&problem->outputs[i], arena);
            ts_store_f64(output->dtype, output->data, 0, ts_tensor_count(output),
                         j.reference.values[i]);
        }
    }
    return j;
}

static void list_inexact(ts_observed *observed, const double *reference, ts_arena *arena) {
    const ts_tensor *output = &observed->tensor;
    int64_t *indices = TS_TAKE(arena, int64_t, ts_tensor_count(output));
    observed->inexact = indices;
    observed->inexact_count = 0;
    for (int64_t i = 0; i < ts_tensor_count(output); i++) {
        double actual = ts_load(output->dtype, output->data, i);
        double rounded = ts_round_to(output->dtype, reference[i]);
        if (actual != rounded && !same_value(actual, rounded)) {
            indices[observed->inexact_count++] = i;
        }
    }
}

static double excess_over(const ts_element_verdict *account, double unit) {
    if (account->verdict == TS_UNJUDGED || account->excess == 0) {
        return 0;
    }
    return isfinite(account->excess) ? account->excess / unit : INFINITY;
}

static bool accounts_lean(const judged *j, const ts_observed *observed,
                          const ts_element_verdict *accounts) {
    if (observed->inexact_count == 0) {
        return false;
    }
    ts_rounding rounding = ts_rounding_settle(&j->problem, &j->precision);
    ts_bias_test lean = ts_bias_test_start(&rounding, &observed->tensor);
    for (const ts_element_verdict *a = accounts; a < accounts + observed->inexact_count; a++) {
        double ulp = ts_ulp(observed->tensor.dtype, a->reference);
        double outward = ts_lean_of(a->actual, a->reference, ulp, a->excess, a->sigma);
        ts_bias_test_add(&lean, &a->index, &outward, 1);
    }
    return ts_bias_test_finds_bias(&lean, &observed->tensor);
}

/* Attention leaves out the W of a small excess, which then has no part in `bound_share`. */
static bool gives_whole_bounds(const ts_op *op) {
    return strcmp(op->name, "sdpa") != 0 && strcmp(op->name, "sdpa_backward") != 0;
}

static void compare_with_accounts(const judged *j, int output, ts_arena *arena) {
    const ts_observed *observed = &j->observed[output];
    const ts_element_verdict *accounts =
        ts_judge_elements(&j->problem, &j->reference, &j->precision, output, observed, arena);
    ts_verdict of_elements = TS_OK;
    double score = 0;
    double share = 0;
    for (int64_t at = 0; at < observed->inexact_count; at++) {
        assert_int_equal(accounts[at].index, observed->inexact[at]);
        of_elements = ts_verdict_worse(of_elements, accounts[at].verdict);
        score = fmax(score, excess_over(&accounts[at], accounts[at].sigma));
        share = fmax(share, excess_over(&accounts[at], accounts[at].bound));
    }
    const ts_judgement *judgement = &j->judgements[output];
    bool is_biased = of_elements == TS_OK && accounts_lean(j, observed, accounts);
    assert_int_equal(judgement->reason == TS_BIASED, is_biased);
    assert_int_equal(judgement->verdict, is_biased ? TS_SUSPECT : of_elements);
    assert_true(judgement->score == score);
    assert_int_equal(judgement->bound_share > 1, judgement->verdict == TS_BUG);
    bool is_exact = gives_whole_bounds(j->problem.op) || share > 1;
    CHECK(is_exact ? judgement->bound_share == share : judgement->bound_share <= share,
          "%s: a share of %a, where the accounts have %a", j->problem.op->name,
          judgement->bound_share, share);
}

ts_verdict judged_verdict(judged *j, ts_arena *arena) {
    int count = ts_op_output_count(j->problem.op);
    for (int i = 0; i < count; i++) {
        if (j->observed[i].tensor.present) {
            list_inexact(&j->observed[i], j->reference.values[i], arena);
        }
    }
    ts_judge_by_bounds(&j->problem, &j->reference, &j->precision, j->observed, j->judgements,
                       arena);
    for (int i = 0; i < count; i++) {
        compare_with_accounts(j, i, arena);
    }
    ts_judge(&j->problem, &j->reference, &j->precision, j->observed, j->judgements, arena);
    ts_verdict worst = TS_OK;
    for (int i = 0; i < count; i++) {
        worst = ts_verdict_worse(worst, j->judgements[i].verdict);
    }
    return worst;
}
