#include "analysis/tolerance/detection.h"

#include "analysis/stats/order.h"
#include "analysis/tolerance/choose.h"

#include <math.h>

const ts_term ts_corruptions[TS_CORRUPTION_COUNT] = {
    [TS_ALL_ZEROS] = {"all-zeros", "all zeros"},
    [TS_FLIPPED_SIGN] = {"flipped-sign", "a flipped sign"},
    [TS_ONE_ZERO] = {"one-zero", "one zeroed element"}};

void ts_defect_cases_add(const ts_suite_info *suite, const ts_record *record, ts_buffer *cases,
                         ts_arena *arena) {
    uint64_t right[TS_MAX_OUTPUTS] = {0};
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        if (answer.kernel == 0) {
            for (int i = 0; i < answer.count; i++) {
                right[answer.results[i].output] = answer.results[i].output_hash;
            }
            continue;
        }
        ts_output_errors room[TS_MAX_OUTPUTS];
        ts_defect_case added = {.defect = answer.kernel - 1,
                                .dtype = record->dtype,
                                .sizes = ts_sizes_of(suite, record),
                                .errors =
                                    ts_case_errors_copy(ts_case_errors_of(answer, room), arena)};
        for (int i = 0; i < answer.count; i++) {
            const ts_result *result = &answer.results[i];
            added.bugs |= (unsigned)(result->verdict == TS_BUG) << result->output;
            added.changed |= (unsigned)(result->output_hash != right[result->output])
                             << result->output;
        }
        *TS_PUSH(cases, ts_defect_case) = added;
    }
}

static ts_output_errors *output_in(ts_case_errors errors, int output) {
    for (int i = 0; i < errors.count; i++) {
        if (errors.outputs[i].output == output) {
            return &errors.outputs[i];
        }
    }
    return NULL;
}

/* The errors of the expected output itself, once corrupted. Its mean magnitude stands in for its
 * root mean square, which is no smaller, so power is not overstated. */
static ts_output_errors corrupted(const ts_output_errors *right, ts_corruption corruption,
                                  ts_point *vertex) {
    const ts_metrics *own = &right->metrics;
    ts_output_errors wrong = {.output = right->output,
                              .dtype = right->dtype,
                              .hull_size = 1,
                              .hull = vertex,
                              .metrics = {.elements = own->elements,
                                          .base_max_err = own->base_max_err,
                                          .base_rms_err = own->base_rms_err}};
    if (corruption == TS_ONE_ZERO) {
        *vertex = (ts_point){own->mean_ref, own->mean_ref};
        wrong.metrics.rms_err = own->mean_ref / sqrt((double)own->elements);
        wrong.metrics.nmse = own->mean_ref / own->max_ref / (double)own->elements;
    } else {
        double relative = corruption == TS_FLIPPED_SIGN ? 2 : 1;
        *vertex = (ts_point){own->max_ref, relative * own->max_ref};
        wrong.metrics.rms_err = relative * own->mean_ref;
        wrong.metrics.nmse = corruption == TS_FLIPPED_SIGN ? 4 : INFINITY;
    }
    wrong.metrics.max_abs_err = vertex->err;
    return wrong;
}

static ts_wrong_cases room_for(int64_t count, ts_arena *arena) {
    return (ts_wrong_cases){.errors = TS_TAKE(arena, ts_case_errors, count),
                            .is_changed = TS_TAKE(arena, bool, count),
                            .is_bug = TS_TAKE(arena, bool, count)};
}

ts_wrong_cases ts_corrupted_cases(const ts_group *group, int output, ts_corruption corruption,
                                  ts_arena *arena) {
    ts_wrong_cases wrong = room_for(group->kept_count, arena);
    ts_output_errors *outputs = TS_TAKE(arena, ts_output_errors, group->kept_count);
    ts_point *vertices = TS_TAKE(arena, ts_point, group->kept_count);
    for (int i = 0; i < group->kept_count; i++) {
        const ts_output_errors *right = output_in(group->kept[i].errors, output);
        /* Where the right answer is all zeros, none of these changes it. */
        if (right && !right->lost && right->metrics.max_ref > 0) {
            outputs[i] = corrupted(right, corruption, &vertices[i]);
            wrong.is_changed[wrong.count] = wrong.is_bug[wrong.count] = true;
            wrong.errors[wrong.count++] = (ts_case_errors){1, &outputs[i]};
        }
    }
    return wrong;
}

ts_wrong_cases ts_defective_cases(const ts_groups *groups, const ts_group *group,
                                  const ts_defect_runs *runs, int defect, ts_arena *arena) {
    ts_wrong_cases wrong = room_for(runs->count, arena);
    /* A test sees only the outputs that the group's kernel returns. */
    unsigned tested = 0;
    for (int i = 0; i < group->kept_count; i++) {
        for (int k = 0; k < group->kept[i].errors.count; k++) {
            tested |= 1U << group->kept[i].errors.outputs[k].output;
        }
    }
    for (int64_t i = 0; i < runs->count; i++) {
        const ts_defect_case *run = &runs->cases[i];
        if (run->defect != defect || run->dtype != group->dtype ||
            ts_band_of(&groups->bands[group->suite], &run->sizes) != group->band) {
            continue;
        }
        ts_case_errors errors = {0, TS_TAKE(arena, ts_output_errors, run->errors.count)};
        for (int k = 0; k < run->errors.count; k++) {
            if ((tested >> run->errors.outputs[k].output) & 1) {
                errors.outputs[errors.count++] = run->errors.outputs[k];
            }
        }
        wrong.is_changed[wrong.count] = (run->changed & tested) != 0;
        wrong.is_bug[wrong.count] = (run->bugs & run->changed & tested) != 0;
        wrong.errors[wrong.count] = errors;
        wrong.count += errors.count > 0;
    }
    return wrong;
}

static ts_catch count_catches(const ts_rule *rule, ts_wrong_cases wrong) {
    ts_catch counts = {.cases = wrong.count};
    for (int i = 0; i < wrong.count; i++) {
        bool caught = wrong.is_changed[i] && ts_rule_fails(rule, wrong.errors[i]);
        counts.changed += wrong.is_changed[i];
        counts.caught += caught;
        counts.bugs += wrong.is_bug[i];
        counts.bugs_caught += caught && wrong.is_bug[i];
    }
    return counts;
}

ts_passed_zeros ts_output_passing_zeros(const ts_rule *rule, const ts_group *group) {
    ts_passed_zeros most = {-1, 0.9};
    ts_arena scratch = {0};
    for (int output = 0; output < TS_MAX_OUTPUTS; output++) {
        ts_catch counts =
            count_catches(rule, ts_corrupted_cases(group, output, TS_ALL_ZEROS, &scratch));
        double share = 1 - (double)counts.caught / (double)counts.cases;
        most = counts.cases > 0 && share >= most.share ? (ts_passed_zeros){output, share} : most;
    }
    ts_arena_free(&scratch);
    return most;
}

typedef struct weighing {
    const ts_rule *rule;
    const ts_advice *advice;
    const ts_promise *promise;
    double *tightest_atols; /* for each rtol; NULL until they are needed */
    ts_arena *arena;
} weighing;

static bool catches_half(const ts_rule *rule, ts_wrong_cases wrong) {
    ts_catch counts = count_catches(rule, wrong);
    return 2 * counts.bugs_caught >= counts.bugs;
}

/* Tries every rtol, with the atol that the kept cases alone would need. That is tighter than any
 * promise allows, so "none separates" is never said lightly. */
static bool some_constant_separates(weighing *with, ts_wrong_cases wrong) {
    ts_rule rule = with->advice->rule;
    if (!ts_keeps_rate(with->advice) || catches_half(&rule, wrong)) {
        return true;
    }
    if (!ts_rule_reads_hull(rule.kind)) {
        return false;
    }
    if (!with->tightest_atols) {
        const ts_group *group = with->promise->group;
        ts_choosers kept = {group->kept, group->kept_count, with->promise->rate};
        with->tightest_atols = TS_TAKE(with->arena, double, ts_rtol_count());
        for (int row = 0; row < ts_rtol_count(); row++) {
            rule.rtol = ts_rtol_at(row);
            with->tightest_atols[row] = ts_choosers_atol(kept, &rule);
        }
    }
    for (int row = 0; row < ts_rtol_count(); row++) {
        rule.rtol = ts_rtol_at(row);
        rule.atol = with->tightest_atols[row];
        if (catches_half(&rule, wrong)) {
            return true;
        }
    }
    return false;
}

static ts_catch weigh(weighing *with, const char *name, ts_wrong_cases wrong) {
    const int64_t enough_to_tell = 10;
    ts_catch counts = count_catches(with->rule, wrong);
    counts.name = name;
    counts.inseparable = counts.bugs >= enough_to_tell && 2 * counts.bugs_caught < counts.bugs &&
                         !some_constant_separates(with, wrong);
    return counts;
}

/* `zeros` have a relative error of 1. */
static void find_least_error(const ts_rule *rule, ts_wrong_cases zeros, const char *name,
                             ts_power *power) {
    double errors[TS_KEPT_CASES];
    for (int i = 0; i < zeros.count; i++) {
        const ts_output_errors *output = zeros.errors[i].outputs;
        ts_rule own = ts_rule_settle(rule, output->dtype, output->metrics.elements);
        const ts_rule_spec *spec = &ts_rules[own.kind];
        errors[i] = spec->least_error ? spec->least_error(&own, &output->metrics)
                                      : 1 / ts_need(&own, TS_RULE_PARAM_SCALE, zeros.errors[i]);
        errors[i] = isnan(errors[i]) ? INFINITY : errors[i];
    }
    double least = ts_quantile(errors, zeros.count, 0.9);
    if (!power->least_error_output || least > power->least_error) {
        power->median_error = ts_quantile(errors, zeros.count, 0.5);
        power->least_error = least;
        power->least_error_output = name;
    }
}

static void weigh_output(weighing *with, int output, const char *name, ts_power *power) {
    for (ts_corruption c = 0; c < TS_CORRUPTION_COUNT; c++) {
        ts_wrong_cases wrong = ts_corrupted_cases(with->promise->group, output, c, with->arena);
        if (wrong.count == 0) {
            return;
        }
        ts_catch counts = weigh(with, ts_corruptions[c].name, wrong);
        ts_catch *weakest = &power->corruptions[c];
        if (!weakest->output || counts.caught * weakest->cases < weakest->caught * counts.cases) {
            *weakest = counts;
            weakest->output = name;
        }
        if (c == TS_ALL_ZEROS) {
            find_least_error(with->rule, wrong, name, power);
        }
    }
}

ts_power ts_power_find(const ts_calibration *calibration, const ts_advice *advice,
                       const ts_promise *promise, const ts_defect_runs *runs, ts_arena *arena) {
    const ts_group *group = promise->group;
    const ts_rule *rule = calibration->request.audit ? &promise->old : &advice->rule;
    ts_power power = {.median_error = NAN, .least_error = NAN};
    if (!ts_rule_has_need(rule)) {
        return power;
    }
    ts_arena scratch = {0};
    weighing with = {rule, advice, promise, NULL, &scratch};
    ts_words outputs = calibration->groups.run->manifest->suites[group->suite].outputs;
    for (int output = 0; output < outputs.count; output++) {
        weigh_output(&with, output, outputs.items[output], &power);
    }
    runs += group->suite;
    power.defects = TS_TAKE(arena, ts_catch, runs->names.count);
    for (int d = 0; d < runs->names.count; d++) {
        ts_wrong_cases wrong = ts_defective_cases(&calibration->groups, group, runs, d, &scratch);
        if (wrong.count > 0) {
            power.defects[power.defect_count++] = weigh(&with, runs->names.items[d], wrong);
        }
    }
    ts_arena_free(&scratch);
    return power;
}
