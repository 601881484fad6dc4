#include "tests/analysis/judged.h"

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

static double score_of(const ts_account *account) {
    if (account->verdict == TS_UNJUDGED || account->excess == 0) {
        return 0;
    }
    return isfinite(account->excess) ? account->excess / account->sigma : INFINITY;
}

ts_verdict judged_verdict(judged *j, ts_arena *arena) {
    int count = ts_op_output_count(j->problem.op);
    for (int i = 0; i < count; i++) {
        if (j->observed[i].tensor.present) {
            list_inexact(&j->observed[i], j->reference.values[i], arena);
        }
    }
    ts_judge(&j->problem, &j->reference, &j->precision, j->observed, j->judgements, arena);
    ts_verdict worst = TS_OK;
    for (int i = 0; i < count; i++) {
        const ts_account *accounts =
            ts_judge_elements(&j->problem, &j->reference, &j->precision, i, &j->observed[i], arena);
        ts_verdict of_elements = TS_OK;
        double score = 0;
        for (int64_t at = 0; at < j->observed[i].inexact_count; at++) {
            assert_int_equal(accounts[at].index, j->observed[i].inexact[at]);
            of_elements = ts_verdict_worse(of_elements, accounts[at].verdict);
            score = fmax(score, score_of(&accounts[at]));
        }
        const ts_judgement *judgement = &j->judgements[i];
        assert_int_equal(of_elements, judgement->reason == TS_BIASED ? TS_OK : judgement->verdict);
        assert_true(judgement->score == score);
        assert_int_equal(judgement->bound_share > 1, judgement->verdict == TS_BUG);
        worst = ts_verdict_worse(worst, judgement->verdict);
    }
    return worst;
}
