#include "analysis/tolerance/calibrate.h"

#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"
#include "analysis/tolerance/choose.h"
#include "analysis/tolerance/detection.h"
#include "analysis/tolerance/plan.h"

#include <math.h>
#include <string.h>

/* The needs of one group's cases under one advice. */
typedef struct needs {
    double *values; /* NULL where there is no such advice */
    ts_rule rule;   /* the advice's, less the headroom */
    ts_rule_param rule_param;
    double headroom;
    ts_test_model test;
} needs;

enum {
    AS_ASKED,
    USUAL,
    ADVICE_KINDS
};

/* A group's state during the second walk. */
typedef struct gathering {
    ts_promise *promise; /* NULL for a group that gets none */
    int old_row;         /* of the suite's rules, whose stored outcomes are exact; or -1 */
    int64_t seen;
    needs needs[ADVICE_KINDS];
} gathering;

ts_test_model ts_test_of(const ts_groups *groups, const ts_advice *advice,
                         const ts_promise *promise) {
    const ts_suite_info *suite = &groups->run->manifest->suites[promise->group->suite];
    ts_test_model test = {ts_is_against_reference(suite) ? advice->expected : TS_EXPECTED_AS_SWEPT};
    memcpy(test.reference_errors, promise->reference_errors, sizeof test.reference_errors);
    return test;
}

unsigned ts_output_dtypes(const ts_advice *advice) {
    unsigned dtypes = 0;
    for (int p = 0; p < advice->promise_count; p++) {
        dtypes |= advice->promises[p]->group->output_dtypes;
    }
    return dtypes;
}

/* Whatever rule is asked for, an integer output gets an atol alone. */
static bool is_integer(const ts_advice *advice) {
    return advice->promises[0]->group->is_integer;
}

static ts_rule_param rule_param_of(const ts_calibration *calibration, const ts_advice *advice) {
    return is_integer(advice) ? TS_RULE_PARAM_ATOL : calibration->rule_param;
}

/* Kernels share their cases. So in a shared tolerance, a case that sets atol for one group must
 * not choose rtol through another. */
static int chooser_count(const ts_advice *advice, const ts_promise *promise) {
    int64_t end = INT64_MAX;
    for (int i = 0; i < advice->promise_count; i++) {
        const ts_promise *other = advice->promises[i];
        if (other->group->suite == promise->group->suite) {
            const ts_kept_case *kept = other->group->kept;
            end = ts_min(end, other->choosers > 0 ? kept[other->choosers - 1].index + 1 : 0);
        }
    }
    int count = (int)promise->choosers;
    while (count > 0 && promise->group->kept[count - 1].index >= end) {
        count--;
    }
    return count;
}

static ts_choosers choosers_of(const ts_groups *groups, const ts_advice *advice,
                               const ts_promise *promise, ts_arena *scratch) {
    int count = chooser_count(advice, promise);
    ts_test_model test = ts_test_of(groups, advice, promise);
    ts_kept_case *cases = TS_TAKE(scratch, ts_kept_case, count);
    for (int i = 0; i < count; i++) {
        ts_test_errors_room room;
        cases[i] = promise->group->kept[i];
        cases[i].errors =
            ts_case_errors_copy(ts_errors_in_test(cases[i].errors, &test, &room), scratch);
    }
    return (ts_choosers){cases, count, promise->rate};
}

/* The usual values can differ from output to output. One rule for all takes the loosest. */
static ts_rule loosest_settled(const ts_rule *rule, const ts_advice *advice) {
    ts_rule loosest = *rule;
    for (int p = 0; p < advice->promise_count; p++) {
        const ts_group *group = advice->promises[p]->group;
        for (int i = 0; i < group->kept_count; i++) {
            ts_case_errors errors = group->kept[i].errors;
            for (int k = 0; k < errors.count; k++) {
                const ts_output_errors *output = &errors.outputs[k];
                ts_rule own = ts_rule_settle(rule, output->dtype, output->metrics.elements);
                for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
                    double *value = ts_rule_param_of(&loosest, rule_param);
                    if (ts_rule_has_rule_param(rule->kind, rule_param)) {
                        *value = fmax(*value, ts_rule_param_value(&own, rule_param));
                    }
                }
            }
        }
    }
    return loosest;
}

/* States every parameter. The free one's value means nothing yet. */
static void fix_other_parameters(const ts_calibration *calibration, ts_advice *advice,
                                 ts_arena *scratch) {
    if (is_integer(advice)) {
        advice->rule = (ts_rule){.kind = TS_RULE_ALLCLOSE};
        return;
    }
    ts_rule rule = calibration->request.rule;
    if (calibration->chooses_rtol) {
        ts_mark mark = ts_arena_mark(scratch);
        ts_choosers *choosers = TS_TAKE(scratch, ts_choosers, advice->promise_count);
        for (int i = 0; i < advice->promise_count; i++) {
            choosers[i] = choosers_of(&calibration->groups, advice, advice->promises[i], scratch);
        }
        rule.rtol = ts_choose_rtol(rule.kind, choosers, advice->promise_count);
        ts_arena_rewind(scratch, mark);
    }
    advice->rule = loosest_settled(&rule, advice);
}

/* A test of two narrow tensors works out its allowance in their format too, as
 * torch.testing.assert_close does, and two roundings can take an ulp off it. Against fp64 only the
 * last bits of this file's own arithmetic need covering. */
static double headroom_of(const ts_group *group, ts_rule_kind kind, ts_expected expected) {
    if (group->is_integer) {
        return 1;
    }
    double ulp = 0x1p-40;
    bool narrow = ts_rule_reads_hull(kind) && expected != TS_EXPECTED_FP64;
    for (ts_dtype dtype = 0; narrow && (int)dtype < TS_DTYPE_COUNT; dtype++) {
        if (group->output_dtypes >> dtype & 1) {
            /* Nothing computes in fp8, so a test widens it. */
            ulp = fmax(ulp, ts_ulp(ts_formats[dtype].size > 1 ? dtype : TS_F32, 1));
        }
    }
    return 1 + ulp;
}

static void start_gathering(const ts_calibration *calibration, ts_advice *advice, int kind,
                            gathering *groups, ts_arena *scratch) {
    fix_other_parameters(calibration, advice, scratch);
    ts_rule_param rule_param = rule_param_of(calibration, advice);
    for (int i = 0; i < advice->promise_count; i++) {
        ts_promise *promise = advice->promises[i];
        const ts_group *group = promise->group;
        ts_test_model test = ts_test_of(&calibration->groups, advice, promise);
        double headroom = headroom_of(group, advice->rule.kind, test.expected);
        gathering *own = &groups[group->row];
        own->promise = promise;
        own->old_row =
            ts_listed_rule(&calibration->groups.run->manifest->suites[group->suite], &promise->old);
        own->needs[kind] =
            (needs){TS_TAKE(scratch, double, group->cases - promise->choosers),
                    rule_param == TS_RULE_PARAM_SCALE ? advice->rule
                                                      : ts_rule_scaled(advice->rule, 1 / headroom),
                    rule_param, headroom, test};
    }
}

static bool failed_as_stored(ts_answer answer, int rule) {
    bool failed = false;
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        failed |= ts_result_is_compared(result) && ts_result_fails_rule(result, rule);
    }
    return failed;
}

/* A need leaves that out, since equal_nan=True and not a tolerance is the cure. */
static bool fails_on_shared_nan(const ts_rule *rule, ts_answer answer) {
    bool shared = false;
    for (int i = 0; i < answer.count; i++) {
        shared |= (answer.results[i].flags & TS_SHARED_NAN) != 0;
    }
    return shared && ts_rules[rule->kind].fails_shared_nan;
}

static double need_in_test(const needs *under, ts_case_errors errors) {
    if (!ts_rule_has_need(&under->rule)) {
        return INFINITY;
    }
    ts_test_errors_room room;
    return ts_need(&under->rule, under->rule_param,
                   ts_errors_in_test(errors, &under->test, &room)) *
           under->headroom;
}

static void gather(void *context, const ts_group *group, ts_answer answer, ts_case_errors errors) {
    gathering *own = (gathering *)context + group->row;
    ts_promise *promise = own->promise;
    if (!promise || own->seen == group->cases) {
        return;
    }
    if (promise->has_old) {
        promise->old_failures += own->old_row >= 0 ? failed_as_stored(answer, own->old_row)
                                                   : ts_rule_fails(&promise->old, errors) ||
                                                         fails_on_shared_nan(&promise->old, answer);
    }
    for (int kind = 0; kind < ADVICE_KINDS && own->needs[kind].values; kind++) {
        double need = need_in_test(&own->needs[kind], errors);
        promise->hopeless += kind == AS_ASKED && isinf(need);
        if (own->seen >= promise->choosers) {
            own->needs[kind].values[own->seen - promise->choosers] = need;
        }
    }
    own->seen++;
}

/* A case fails only when it needs strictly more, so ties with the bound pass. */
static ts_standing find_bound(const gathering *own, int kind, double confidence, double *bound) {
    const ts_promise *promise = own->promise;
    int64_t count = own->seen - promise->choosers;
    int64_t spare = ts_wilks_spare(count, promise->rate, confidence);
    if (promise->standing == TS_TOO_FEW_CASES || spare < 0) {
        return TS_TOO_FEW_CASES;
    }
    *bound = ts_select(own->needs[kind].values, count, count - 1 - spare);
    return isinf(ts_round_up(*bound)) ? TS_NO_FINITE_TOLERANCE : TS_PROMISED;
}

static void set_free_parameter(ts_advice *advice, ts_rule_param free, double bound) {
    if (free != TS_RULE_PARAM_SCALE) {
        *ts_rule_param_of(&advice->rule, free) = ts_round_up(bound);
        return;
    }
    advice->scale = bound;
    advice->rule = ts_rule_scaled(advice->rule, bound);
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        *ts_rule_param_of(&advice->rule, rule_param) =
            ts_round_up(ts_rule_param_value(&advice->rule, rule_param));
    }
}

/* An advice is no better than its worst promise. The promises' own standings are those as asked. */
static void lower_standing(ts_advice *advice, ts_promise *promise, int kind, ts_standing standing) {
    advice->standing = standing > advice->standing ? standing : advice->standing;
    promise->standing = kind == AS_ASKED ? standing : promise->standing;
}

/* The largest bound is at least that of the neediest group, so with the same confidence one
 * tolerance holds for all of them at once. */
static void settle_advice(const ts_calibration *calibration, const gathering *groups, int kind,
                          ts_advice *advice) {
    double largest = 0;
    for (int i = 0; i < advice->promise_count; i++) {
        ts_promise *promise = advice->promises[i];
        double bound = 0;
        lower_standing(advice, promise, kind,
                       find_bound(&groups[promise->group->row], kind,
                                  calibration->request.confidence, &bound));
        largest = fmax(largest, bound);
    }
    if (advice->standing != TS_PROMISED) {
        return;
    }
    set_free_parameter(advice, rule_param_of(calibration, advice), largest);
    for (int i = 0; i < advice->promise_count; i++) {
        if (ts_output_passing_zeros(&advice->rule, advice->promises[i]->group).output >= 0) {
            lower_standing(advice, advice->promises[i], kind, TS_PASSES_ZEROS);
        }
    }
}

static bool set_tolerances(ts_calibration *calibration, ts_arena *scratch, ts_error *error) {
    gathering *groups = TS_ZEROS(scratch, gathering, calibration->groups.count);
    for (int a = 0; a < calibration->advice_count; a++) {
        ts_advice *advice = &calibration->advice[a];
        start_gathering(calibration, advice, AS_ASKED, groups, scratch);
        if (advice->usual) {
            start_gathering(calibration, advice->usual, USUAL, groups, scratch);
        }
    }
    if (!ts_groups_walk(&calibration->groups, TS_NEED_PARTS | TS_PART_RULES, gather, groups,
                        error)) {
        return false;
    }
    for (int a = 0; a < calibration->advice_count; a++) {
        ts_advice *advice = &calibration->advice[a];
        settle_advice(calibration, groups, AS_ASKED, advice);
        if (advice->usual) {
            advice->usual->standing = advice->standing;
            settle_advice(calibration, groups, USUAL, advice->usual);
        }
    }
    return true;
}

bool ts_calibrate(ts_run_file *run, const ts_tolerance_request *request, ts_arena *arena,
                  ts_calibration *calibration, ts_error *error) {
    *calibration = (ts_calibration){.request = *request};
    if (!ts_plan_rule_param(run, calibration, error) ||
        !ts_groups_find(run, request->split, arena, &calibration->groups, error)) {
        return false;
    }
    ts_plan_advice(calibration, arena);
    ts_arena scratch = {0};
    bool done = set_tolerances(calibration, &scratch, error);
    ts_arena_free(&scratch);
    return done;
}
