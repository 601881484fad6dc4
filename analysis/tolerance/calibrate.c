#include "analysis/tolerance/calibrate.h"

#include "analysis/stats/binomial.h"
#include "analysis/stats/order.h"
#include "analysis/tolerance/choose.h"
#include "analysis/tolerance/plan.h"

#include <math.h>
#include <string.h>

/* A group's state during the second walk. */
typedef struct gathering {
    ts_promise *promise; /* NULL for a group that gets none */
    ts_rule rule;        /* the advice's, less the headroom */
    double headroom;
    int old_row; /* of the suite's rules, whose stored outcomes are exact; or -1 */
    int64_t seen;
    double *needs;
} gathering;

typedef struct second_walk {
    ts_knob knob;
    gathering *groups;
} second_walk;

/* Kernels share their cases. So in a shared tolerance, a case that sets atol for one group must
 * not choose rtol through another. */
static ts_choosers choosers_of(const ts_advice *advice, const ts_promise *promise) {
    int64_t end = INT64_MAX;
    for (int i = 0; i < advice->promise_count; i++) {
        const ts_promise *other = advice->promises[i];
        if (other->group->suite == promise->group->suite) {
            const ts_kept_case *kept = other->group->kept;
            end = ts_min(end, other->choosers > 0 ? kept[other->choosers - 1].index + 1 : 0);
        }
    }
    ts_choosers choosers = {promise->group->kept, (int)promise->choosers, promise->rate};
    while (choosers.count > 0 && choosers.cases[choosers.count - 1].index >= end) {
        choosers.count--;
    }
    return choosers;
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
                for (ts_knob knob = 0; knob < TS_KNOB_SCALE; knob++) {
                    double *value = ts_knob_of(&loosest, knob);
                    if (ts_rule_has_knob(rule->kind, knob)) {
                        *value = fmax(*value, ts_knob_value(&own, knob));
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
    ts_rule rule = calibration->request.rule;
    if (calibration->chooses_rtol) {
        ts_choosers *choosers = TS_TAKE(scratch, ts_choosers, advice->promise_count);
        for (int i = 0; i < advice->promise_count; i++) {
            choosers[i] = choosers_of(advice, advice->promises[i]);
        }
        rule.rtol = ts_choose_rtol(rule.kind, choosers, advice->promise_count);
    }
    advice->rule = loosest_settled(&rule, advice);
}

/* A test of two narrow tensors works out its allowance in their format too, as
 * torch.testing.assert_close does, and two roundings can take an ulp off it. Against fp64 only the
 * last bits of this file's own arithmetic need covering. */
static double headroom_of(const ts_suite_info *suite, const ts_group *group, ts_rule_kind kind) {
    double ulp = 0x1p-40;
    bool narrow = ts_rule_reads_hull(kind) && strcmp(suite->against, "reference") != 0;
    for (int i = 0; narrow && i < group->kept_count; i++) {
        for (int k = 0; k < group->kept[i].errors.count; k++) {
            const ts_format *format = &ts_formats[group->kept[i].errors.outputs[k].dtype];
            if (format->is_float && format->size > 1) { /* nothing computes in fp8 */
                ulp = fmax(ulp, ldexp(1, -format->fraction_bits));
            }
        }
    }
    return 1 + ulp;
}

static void start_gathering(const ts_calibration *calibration, const ts_advice *advice,
                            gathering *groups, ts_arena *scratch) {
    for (int i = 0; i < advice->promise_count; i++) {
        ts_promise *promise = advice->promises[i];
        const ts_group *group = promise->group;
        const ts_suite_info *suite = &calibration->groups.run->manifest->suites[group->suite];
        double headroom = headroom_of(suite, group, advice->rule.kind);
        bool scales = calibration->knob == TS_KNOB_SCALE;
        groups[group->row] =
            (gathering){.promise = promise,
                        .rule = scales ? advice->rule : ts_rule_scaled(advice->rule, 1 / headroom),
                        .headroom = headroom,
                        .old_row = ts_listed_rule(suite, &promise->old),
                        .needs = TS_TAKE(scratch, double, group->cases - promise->choosers)};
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
    return shared && rule->kind == TS_RULE_TORCH;
}

static void gather(void *context, const ts_group *group, ts_answer answer, ts_case_errors errors) {
    const second_walk *walk = context;
    gathering *own = &walk->groups[group->row];
    ts_promise *promise = own->promise;
    if (!promise || own->seen == group->cases) {
        return;
    }
    if (promise->has_old) {
        promise->old_failures += own->old_row >= 0 ? failed_as_stored(answer, own->old_row)
                                                   : ts_rule_fails(&promise->old, errors) ||
                                                         fails_on_shared_nan(&promise->old, answer);
    }
    double need = INFINITY;
    if (ts_rule_has_need(&own->rule)) {
        need = ts_need(&own->rule, walk->knob, errors) * own->headroom;
        promise->hopeless += isinf(need) != 0;
    }
    if (own->seen >= promise->choosers) {
        own->needs[own->seen - promise->choosers] = need;
    }
    own->seen++;
}

/* A case fails only when it needs strictly more, so ties with the bound pass. */
static void set_bound(const gathering *own, double confidence) {
    ts_promise *promise = own->promise;
    if (promise->standing != TS_PROMISED) {
        return;
    }
    int64_t count = own->seen - promise->choosers;
    int64_t spare = ts_wilks_spare(count, promise->rate, confidence);
    promise->bound = spare < 0 ? INFINITY : ts_select(own->needs, count, count - 1 - spare);
    if (isinf(ts_round_up(promise->bound))) {
        promise->standing = spare < 0 ? TS_TOO_FEW_CASES : TS_NO_FINITE_TOLERANCE;
    }
}

/* The largest bound is at least that of the neediest group, so with the same confidence one
 * tolerance holds for all of them at once. */
static void settle_advice(const ts_calibration *calibration, ts_advice *advice) {
    double bound = 0;
    for (int i = 0; i < advice->promise_count; i++) {
        const ts_promise *promise = advice->promises[i];
        bound = fmax(bound, promise->bound);
        advice->standing =
            promise->standing > advice->standing ? promise->standing : advice->standing;
    }
    if (advice->standing != TS_PROMISED) {
        return;
    }
    if (calibration->knob != TS_KNOB_SCALE) {
        *ts_knob_of(&advice->rule, calibration->knob) = ts_round_up(bound);
        return;
    }
    advice->scale = bound;
    advice->rule = ts_rule_scaled(advice->rule, bound);
    for (ts_knob knob = 0; knob < TS_KNOB_SCALE; knob++) {
        *ts_knob_of(&advice->rule, knob) = ts_round_up(ts_knob_value(&advice->rule, knob));
    }
}

static bool set_tolerances(ts_calibration *calibration, ts_arena *scratch, ts_error *error) {
    second_walk walk = {calibration->knob, TS_ZEROS(scratch, gathering, calibration->groups.count)};
    for (int a = 0; a < calibration->advice_count; a++) {
        fix_other_parameters(calibration, &calibration->advice[a], scratch);
        start_gathering(calibration, &calibration->advice[a], walk.groups, scratch);
    }
    unsigned parts = ts_rule_parts(calibration->request.rule.kind) | TS_PART_RULES;
    if (!ts_groups_walk(&calibration->groups, parts, gather, &walk, error)) {
        return false;
    }
    for (int g = 0; g < calibration->groups.count; g++) {
        if (walk.groups[g].promise) {
            set_bound(&walk.groups[g], calibration->request.confidence);
        }
    }
    for (int a = 0; a < calibration->advice_count; a++) {
        settle_advice(calibration, &calibration->advice[a]);
    }
    return true;
}

bool ts_calibrate(ts_run_file *run, const ts_tolerance_request *request, ts_arena *arena,
                  ts_calibration *calibration, ts_error *error) {
    *calibration = (ts_calibration){.request = *request};
    if (!ts_plan_knob(run, calibration, error) ||
        !ts_groups_find(run, request->split, arena, &calibration->groups, error)) {
        return false;
    }
    ts_plan_advice(calibration, arena);
    ts_arena scratch = {0};
    bool done = set_tolerances(calibration, &scratch, error);
    ts_arena_free(&scratch);
    return done;
}
