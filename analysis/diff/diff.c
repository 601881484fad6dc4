#include "analysis/diff/diff.h"

#include "analysis/diff/counterparts.h"
#include "analysis/summary/phrase.h"
#include "kernels/ops/op.h"

#include <math.h>
#include <string.h>

/* Bonferroni's rule, weighted: each family shares its part of the chance of a false alarm equally
 * among its tests. Accuracy's parts come to 4%. Times have a budget of their own. */
typedef enum family {
    TYPICAL,
    TAILS, /* and findings */
    SLICES,
    TIMES,
    TIME_SLICES,
    FAMILY_COUNT
} family;

static const double false_alarms[FAMILY_COUNT] = {
    [TYPICAL] = 0.025, [TAILS] = 0.01, [SLICES] = 0.005, [TIMES] = 0.008, [TIME_SLICES] = 0.002};

static const ts_suite_info *info_of(const ts_diff *diff, const ts_pair_diff *pair) {
    return &diff->request.runs[TS_NEW]->manifest->suites[pair->suites[TS_NEW]];
}

/* A count that is none, or all, on both sides cannot raise a false alarm. */
static bool needs_test(const ts_pair_diff *pair, const ts_verdict_shift *shift) {
    int64_t count = shift->counts[TS_OLD] + shift->counts[TS_NEW];
    return !pair->paired && count > 0 && count < pair->counts[TS_OLD] + pair->counts[TS_NEW];
}

static void find_levels(const ts_diff *diff, double levels[FAMILY_COUNT]) {
    double tests[FAMILY_COUNT] = {0};
    for (int i = 0; i < diff->count; i++) {
        const ts_pair_diff *pair = &diff->pairs[i];
        int time = ts_time_column(info_of(diff, pair));
        for (int column = 0; column <= time; column++) {
            if (pair->columns[column].shifts.typical.cases >= TS_FEWEST_COMPARED) {
                tests[column == time ? TIMES : TYPICAL] += 1;
                tests[column == time ? TIME_SLICES : SLICES] += pair->slice_count;
                tests[TAILS] += column != time;
            }
        }
        tests[TAILS] += needs_test(pair, &pair->findings);
        for (int output = 0; output < time; output++) {
            tests[TAILS] += needs_test(pair, &pair->missing[output]);
        }
    }
    for (int f = 0; f < FAMILY_COUNT; f++) {
        levels[f] = false_alarms[f] / fmax(1, tests[f]);
    }
}

static ts_change change_of(ts_shift shift, double level, double min_change) {
    if (shift.cases < TS_FEWEST_COMPARED || !(shift.p <= level)) {
        return TS_SAME;
    }
    if (shift.z > 0) {
        return shift.ratio > 1 + min_change ? TS_WORSE : TS_SAME;
    }
    return shift.ratio * (1 + min_change) < 1 ? TS_BETTER : TS_SAME;
}

static void decide_column(const ts_pair_diff *pair, bool is_time, const double *levels,
                          double min_change, ts_column_diff *column) {
    const ts_column_shifts *shifts = &column->shifts;
    column->typical = change_of(shifts->typical, levels[is_time ? TIMES : TYPICAL], min_change);
    /* The longest times are the machine's doing, not the kernel's. */
    column->tail = is_time ? TS_SAME : change_of(shifts->tail, levels[TAILS], min_change);
    /* Beside a change of the whole, a slice is news when it has half as much again. */
    double least = column->typical == TS_WORSE ? pow(shifts->typical.ratio, 1.5) : 1;
    column->slice = -1;
    for (int i = 0; i < pair->slice_count; i++) {
        ts_shift shift = shifts->slices[i];
        if (change_of(shift, levels[is_time ? TIME_SLICES : SLICES], min_change) == TS_WORSE &&
            shift.ratio > least) {
            column->slice = i;
            least = shift.ratio;
        }
    }
}

ts_change ts_column_change(const ts_column_diff *column) {
    if (column->typical == TS_WORSE || column->tail == TS_WORSE || column->slice >= 0) {
        return TS_WORSE;
    }
    return column->typical == TS_BETTER || column->tail == TS_BETTER ? TS_BETTER : TS_SAME;
}

/* On the same inputs, one new bug, crash or missing output needs no statistics. */
static ts_change count_change(const ts_pair_diff *pair, const ts_verdict_shift *shift,
                              double level) {
    if (pair->paired) {
        return shift->gained > 0 ? TS_WORSE : (shift->lost > 0 ? TS_BETTER : TS_SAME);
    }
    if (shift->p > level) {
        return TS_SAME;
    }
    return shift->counts[TS_NEW] * pair->counts[TS_OLD] >
                   shift->counts[TS_OLD] * pair->counts[TS_NEW]
               ? TS_WORSE
               : TS_BETTER;
}

/* A kernel's saved statistics are for its own backward pass, so another kernel need not give them.
 */
static bool may_leave_out(const ts_diff *diff, const ts_pair_diff *pair, int output) {
    const ts_suite_info *old = &diff->request.runs[TS_OLD]->manifest->suites[pair->suites[TS_OLD]];
    const ts_suite_info *new = info_of(diff, pair);
    const ts_op *op;
    return ts_op_find(new->op, &op, &(ts_error){0}) && op->outputs[output].role == TS_STATISTIC &&
           strcmp(old->kernels.items[pair->kernels[TS_OLD]],
                  new->kernels.items[pair->kernels[TS_NEW]]) != 0;
}

static unsigned dropped_outputs(const ts_diff *diff, const ts_pair_diff *pair, double level) {
    unsigned dropped = 0;
    for (int output = 0; output < info_of(diff, pair)->outputs.count; output++) {
        bool worse = count_change(pair, &pair->missing[output], level) == TS_WORSE;
        dropped |= (unsigned)(worse && !may_leave_out(diff, pair, output)) << output;
    }
    return dropped;
}

static void decide(ts_diff *diff) {
    double levels[FAMILY_COUNT];
    find_levels(diff, levels);
    for (int i = 0; i < diff->count; i++) {
        ts_pair_diff *pair = &diff->pairs[i];
        int time = ts_time_column(info_of(diff, pair));
        for (int c = 0; c <= time; c++) {
            ts_column_diff *column = &pair->columns[c];
            decide_column(pair, c == time, levels, diff->request.min_change, column);
            *(c == time ? &diff->slower : &diff->less_accurate) |=
                ts_column_change(column) == TS_WORSE;
            diff->enough_cases |= c != time && column->shifts.typical.cases >= TS_FEWEST_COMPARED;
        }
        pair->findings_change = count_change(pair, &pair->findings, levels[TAILS]);
        pair->imprecise_change = count_change(pair, &pair->imprecise, levels[TAILS]);
        diff->less_accurate |=
            pair->findings_change == TS_WORSE || pair->imprecise_change == TS_WORSE;
        pair->dropped_outputs = dropped_outputs(diff, pair, levels[TAILS]);
        diff->drops_outputs |= pair->dropped_outputs != 0;
    }
    diff->regression =
        diff->less_accurate || diff->drops_outputs || (diff->request.gates_speed && diff->slower);
}

static unsigned finding_verdicts(bool strict) {
    unsigned verdicts = 0;
    for (ts_verdict verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
        verdicts |= ts_verdict_is_finding(verdict, strict) ? ts_verdict_mark(verdict) : 0;
    }
    return verdicts;
}

static ts_pair_diff measure_pair(const ts_series *old, const ts_series *new, bool strict,
                                 ts_arena *arena) {
    ts_arena scratch = {0};
    ts_matching matching = ts_match(old, new, &scratch);
    ts_pair_diff pair = {
        .suites = {old->suite, new->suite},
        .kernels = {old->kernel, new->kernel},
        .dtype = new->dtype,
        .params = new->params,
        .paired = matching.paired,
        .counts = {matching.counts[TS_OLD], matching.counts[TS_NEW]},
        .findings = ts_measure_marks(&matching, finding_verdicts(strict)),
        .imprecise =
            ts_measure_marks(&matching, finding_verdicts(strict) | ts_verdict_mark(TS_IMPRECISE)),
        .unsupported = ts_measure_marks(&matching, ts_verdict_mark(TS_UNSUPPORTED))};
    for (int output = 0; output < new->info->outputs.count; output++) {
        pair.missing[output] = ts_measure_marks(&matching, ts_missing_output_mark(output));
    }
    pair.slice_count = ts_slices_of(&matching, arena, &pair.slices);
    for (int column = 0; column <= ts_time_column(new->info); column++) {
        pair.columns[column].shifts =
            ts_measure_column(&matching, column, pair.slices, pair.slice_count, arena);
    }
    ts_arena_free(&scratch);
    return pair;
}

typedef struct measuring {
    const ts_diff_request *request;
    ts_side sides[2];
    ts_buffer *pairs, *notes;
    ts_arena *arena;
} measuring;

/* The other side's series of the same dtype and params, or NULL if that has no cases. */
static const ts_series *other_series(const measuring *with, ts_counterparts both, int side,
                                     const ts_series *own) {
    const ts_side *other = &with->sides[!side];
    int suite = both.suites[!side];
    int group = ts_setting_group_named(&other->settings[suite], own->params);
    const ts_series *series =
        group < 0 ? NULL : ts_side_series(other, suite, both.kernels[!side], own->dtype, group);
    return series && ts_series_length(series) > 0 ? series : NULL;
}

static void measure_side(const measuring *with, ts_counterparts both, int side, ts_dtype dtype) {
    int suite = both.suites[side];
    for (int group = 0; group < with->sides[side].settings[suite].count; group++) {
        const ts_series *own =
            ts_side_series(&with->sides[side], suite, both.kernels[side], dtype, group);
        if (ts_series_length(own) == 0) {
            continue;
        }
        const ts_series *other = other_series(with, both, side, own);
        if (!other) {
            *TS_PUSH(with->notes, const char *) =
                ts_arena_format(with->arena, "In %s, only %s has %s cases of %s%s%s.",
                                own->info->name, with->sides[side].run->path,
                                ts_formats[dtype].name, own->info->kernels.items[own->kernel],
                                own->params ? " with " : "", own->params ? own->params : "");
        } else if (side == TS_NEW) {
            *TS_PUSH(with->pairs, ts_pair_diff) =
                measure_pair(other, own, with->request->strict, with->arena);
        }
    }
}

static bool load_side(measuring *with, int side, const ts_buffer *found, ts_error *error) {
    const ts_counterparts *all = TS_ITEMS(found, ts_counterparts);
    for (int64_t i = 0; i < TS_LENGTH(found, ts_counterparts); i++) {
        with->sides[side].wanted[all[i].suites[side]][all[i].kernels[side]] = true;
    }
    if (!ts_side_load(&with->sides[side], error)) {
        return false;
    }
    const ts_run_file *run = with->request->runs[side];
    const char *gaps = ts_run_file_gaps(run, with->arena);
    if (gaps && (side == TS_OLD || run != with->request->runs[TS_OLD])) {
        *TS_PUSH(with->notes, const char *) =
            ts_arena_format(with->arena, "%s: %s", run->path, gaps);
    }
    return true;
}

static bool measure_all(const ts_diff_request *request, const ts_buffer *found, ts_buffer *pairs,
                        ts_buffer *notes, ts_arena *arena, ts_error *error) {
    measuring with = {request,
                      {ts_side_start(request->runs[TS_OLD], request->by, arena),
                       ts_side_start(request->runs[TS_NEW], request->by, arena)},
                      pairs,
                      notes,
                      arena};
    bool loaded = load_side(&with, TS_OLD, found, error) && load_side(&with, TS_NEW, found, error);
    for (int64_t i = 0; loaded && i < TS_LENGTH(found, ts_counterparts); i++) {
        for (ts_dtype dtype = 0; (int)dtype < TS_DTYPE_COUNT; dtype++) {
            measure_side(&with, TS_ITEMS(found, ts_counterparts)[i], TS_OLD, dtype);
            measure_side(&with, TS_ITEMS(found, ts_counterparts)[i], TS_NEW, dtype);
        }
    }
    ts_side_free(&with.sides[TS_OLD]);
    ts_side_free(&with.sides[TS_NEW]);
    return loaded;
}

bool ts_diff_runs(const ts_diff_request *request, ts_arena *arena, ts_diff *diff, ts_error *error) {
    ts_buffer found = {0};
    ts_buffer pairs = {0};
    ts_buffer notes = {0};
    ts_find_counterparts(request, &found, &notes, arena);
    bool measured = found.size == 0 || measure_all(request, &found, &pairs, &notes, arena, error);
    ts_buffer_free(&found);
    *diff = (ts_diff){.request = *request,
                      .count = (int)TS_LENGTH(&pairs, ts_pair_diff),
                      .notes.count = (int)TS_LENGTH(&notes, const char *)};
    diff->pairs = ts_buffer_finish(&pairs, arena);
    diff->notes.items = ts_buffer_finish(&notes, arena);
    if (!measured) {
        return false;
    }
    if (diff->count == 0 && diff->notes.count == 0) {
        return ts_fail(error, TS_TOO_LITTLE, "neither side holds a case of the kind asked for");
    }
    decide(diff);
    return diff->count > 0 ||
           ts_fail(error, TS_BAD_INPUT, "nothing can be compared. %s",
                   ts_plain_text(arena, ts_join(arena, " ", diff->notes.items, diff->notes.count)));
}
