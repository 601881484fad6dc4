#include "analysis/diff/diff.h"
#include "cli/pytest_run.h"
#include "cli/run_common.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* One pair, with what it takes to put it in words. */
typedef struct view {
    const ts_pair_diff *pair;
    const ts_suite_info *suite; /* the new side's */
    const char *kernels[2];
    ts_reading *reading; /* the new side's */
} view;

static view view_of(const ts_diff *diff, int row, ts_reading *reading) {
    view at = {.pair = &diff->pairs[row], .reading = reading};
    for (int side = TS_OLD; side <= TS_NEW; side++) {
        at.suite = &diff->request.runs[side]->manifest->suites[at.pair->suites[side]];
        at.kernels[side] = at.suite->kernels.items[at.pair->kernels[side]];
    }
    return at;
}

static const char *change_name(ts_change change) {
    return change == TS_SAME ? "same" : (change == TS_WORSE ? "worse" : "better");
}

static ts_shown show_ratio(double ratio) {
    ts_shown shown;
    if (ratio >= 2) {
        snprintf(shown.text, sizeof shown.text, "x%.3g", ratio);
    } else {
        snprintf(shown.text, sizeof shown.text, "%+.1f%%", round(1000 * (ratio - 1)) / 10 + 0.0);
    }
    return shown;
}

static const char *slice_phrase(const view *at, int row) {
    ts_slice slice = at->pair->slices[row];
    const ts_suite_info *suite = at->suite;
    ts_arena *arena = at->reading->arena;
    const char *relation = slice.upper ? ">=" : "<=";
    int option = slice.feature - suite->dims.count - 1;
    if (option < 0) {
        const char *name = option == -1 ? "elements" : suite->dims.items[slice.feature];
        return slice.limit < 0 ? ts_arena_format(arena, "%s is absent", name)
                               : ts_arena_format(arena, "%s %s %.0f", name, relation, slice.limit);
    }
    ts_words choices = suite->choices[option];
    if (choices.count == 0) {
        return ts_arena_format(arena, "%s %s %g", suite->options.items[option], relation,
                               slice.limit);
    }
    int first = slice.upper ? (int)slice.limit : 0;
    int end = slice.upper ? choices.count : (int)slice.limit + 1;
    return ts_arena_format(arena, "%s is %s", suite->options.items[option],
                           ts_join(arena, " or ", choices.items + first, end - first));
}

static const char *replay_of(const view *at, int64_t index) {
    ts_example example = {
        .suite = at->pair->suites[TS_NEW], .kernel = at->pair->kernels[TS_NEW], .index = index};
    ts_replayer replayer = ts_reading_replayer(at->reading);
    return index < 0 ? NULL : replayer.line(replayer.context, &example, NULL);
}

static json_t *shift_json(ts_shift shift, ts_change change) {
    json_t *interval = isnan(shift.low)
                           ? json_null()
                           : json_pack("[o o]", ts_json_real(shift.low), ts_json_real(shift.high));
    return json_pack("{ss sI so so so}", "change", change_name(change), "cases",
                     (json_int_t)shift.cases, "ratio", ts_json_real(shift.ratio), "interval",
                     interval, "p", ts_json_real(shift.p));
}

static json_t *column_json(const view *at, int row) {
    const ts_column_diff *column = &at->pair->columns[row];
    const ts_column_shifts *shifts = &column->shifts;
    json_t *object = shift_json(shifts->typical, ts_column_change(column));
    json_t *where = json_null();
    if (column->slice >= 0) {
        where = shift_json(shifts->slices[column->slice], TS_WORSE);
        json_object_set_new(where, "text", ts_json_text(slice_phrase(at, column->slice)));
    }
    json_object_set_new(object, "old_median", ts_json_real(shifts->medians[TS_OLD]));
    json_object_set_new(object, "new_median", ts_json_real(shifts->medians[TS_NEW]));
    json_object_set_new(object, "where", where);
    if (row < ts_time_column(at->suite)) {
        json_object_set_new(object, "output", ts_json_text(at->suite->outputs.items[row]));
        json_object_set_new(object, "tail", shift_json(shifts->tail, column->tail));
        json_object_set_new(object, "replay", ts_json_text(replay_of(at, shifts->worst_index)));
    }
    return object;
}

static json_t *dropped_json(const view *at) {
    json_t *dropped = json_array();
    for (int row = 0; row < at->suite->outputs.count; row++) {
        const ts_verdict_shift *shift = &at->pair->missing[row];
        if (at->pair->dropped_outputs >> row & 1) {
            json_array_append_new(dropped,
                                  json_pack("{so sI sI so}", "output",
                                            ts_json_text(at->suite->outputs.items[row]), "old",
                                            (json_int_t)shift->counts[TS_OLD], "new",
                                            (json_int_t)shift->counts[TS_NEW], "replay",
                                            ts_json_text(replay_of(at, shift->first_index))));
        }
    }
    return dropped;
}

static json_t *pair_json(const view *at) {
    const ts_pair_diff *pair = at->pair;
    json_t *outputs = json_array();
    for (int row = 0; row < at->suite->outputs.count; row++) {
        if (pair->columns[row].shifts.typical.cases > 0) {
            json_array_append_new(outputs, column_json(at, row));
        }
    }
    json_t *findings = json_pack("{ss sI sI so}", "change", change_name(pair->findings_change),
                                 "old", (json_int_t)pair->findings.counts[TS_OLD], "new",
                                 (json_int_t)pair->findings.counts[TS_NEW], "replay",
                                 ts_json_text(replay_of(at, pair->findings.first_index)));
    json_t *imprecise = json_pack("{ss sI sI}", "change", change_name(pair->imprecise_change),
                                  "old", (json_int_t)pair->imprecise.counts[TS_OLD], "new",
                                  (json_int_t)pair->imprecise.counts[TS_NEW]);
    json_t *unsupported = json_pack("{sI sI}", "old", (json_int_t)pair->unsupported.counts[TS_OLD],
                                    "new", (json_int_t)pair->unsupported.counts[TS_NEW]);
    return json_pack(
        "{so so so so ss so sb sI sI so so so so so so}", "suite", ts_json_text(at->suite->name),
        "op", ts_json_text(at->suite->op), "old_kernel", ts_json_text(at->kernels[TS_OLD]),
        "new_kernel", ts_json_text(at->kernels[TS_NEW]), "dtype", ts_formats[pair->dtype].name,
        "params", ts_json_text(pair->params), "paired", pair->paired, "old_cases",
        (json_int_t)pair->counts[TS_OLD], "new_cases", (json_int_t)pair->counts[TS_NEW], "outputs",
        outputs, "seconds", column_json(at, ts_time_column(at->suite)), "findings", findings,
        "imprecise", imprecise, "unsupported", unsupported, "dropped", dropped_json(at));
}

static json_t *diff_json(const ts_diff *diff, ts_reading *reading) {
    json_t *pairs = json_array();
    for (int i = 0; i < diff->count; i++) {
        view at = view_of(diff, i, reading);
        json_array_append_new(pairs, pair_json(&at));
    }
    return json_pack("{sb sb sb sf so so}", "regression", diff->regression, "less_accurate",
                     diff->less_accurate, "slower", diff->slower, "min_change",
                     diff->request.min_change, "comparisons", pairs, "notes",
                     ts_words_json(diff->notes));
}

static const char *column_remark(const view *at, const ts_column_diff *column, bool is_time) {
    ts_arena *arena = at->reading->arena;
    const ts_column_shifts *shifts = &column->shifts;
    const char *parts[3] = {0};
    if (shifts->typical.cases < TS_FEWEST_COMPARED) {
        return "too few cases";
    }
    if (column->typical != TS_SAME) {
        parts[0] = is_time ? (column->typical == TS_WORSE ? "slower" : "faster")
                           : change_name(column->typical);
    }
    if (column->tail != TS_SAME && column->tail != column->typical) {
        parts[1] = ts_arena_format(
            arena, "%s in the top %s of cases (%s)", change_name(column->tail),
            ts_show_share(1 - shifts->tail_quantile).text, show_ratio(shifts->tail.ratio).text);
    }
    if (column->slice >= 0) {
        parts[2] = ts_arena_format(arena, "%s where %s (%s)", is_time ? "slower" : "worse",
                                   slice_phrase(at, column->slice),
                                   show_ratio(shifts->slices[column->slice].ratio).text);
    }
    const char *remark = ts_join(arena, "; ", parts, TS_COUNT(parts));
    return *remark ? remark : "no change found";
}

static void print_columns(const view *at) {
    ts_table table = {at->reading->arena};
    ts_table_headings(&table, "|old median|new median|typical change|95% interval");
    for (int row = 0; row <= ts_time_column(at->suite); row++) {
        const ts_column_diff *column = &at->pair->columns[row];
        ts_shift shift = column->shifts.typical;
        bool is_time = row == ts_time_column(at->suite);
        if (shift.cases == 0) {
            continue;
        }
        ts_table_cell(&table, is_time ? "time" : "%s error",
                      is_time ? "" : at->suite->outputs.items[row]);
        for (int side = TS_OLD; side <= TS_NEW; side++) {
            double median = column->shifts.medians[side];
            ts_table_cell(&table, "%s",
                          (is_time ? ts_show_duration(median) : ts_show_rough(median)).text);
        }
        ts_table_cell(&table, "%s", isnan(shift.low) ? "-" : show_ratio(shift.ratio).text);
        ts_table_cell(&table, isnan(shift.low) ? "-" : "%s to %s", show_ratio(shift.low).text,
                      show_ratio(shift.high).text);
        ts_table_cell(&table, "%s", column_remark(at, column, is_time));
        ts_table_end_row(&table);
    }
    ts_table_print(&table, 2);
}

static void print_counts(const char *what, const ts_verdict_shift *shift, bool paired,
                         const char *remark) {
    if (shift->counts[TS_OLD] + shift->counts[TS_NEW] > 0) {
        ts_print_paragraph(
            2,
            paired && shift->gained > 0 ? "%s: %s before, and %s now%s. New among them: %s."
                                        : "%s: %s before, and %s now%s.",
            what, ts_show_count(shift->counts[TS_OLD]).text,
            ts_show_count(shift->counts[TS_NEW]).text, remark, ts_show_count(shift->gained).text);
    }
}

static void print_pair(const view *at, bool strict) {
    const ts_pair_diff *pair = at->pair;
    ts_arena *arena = at->reading->arena;
    bool renamed = strcmp(at->kernels[TS_OLD], at->kernels[TS_NEW]) != 0;
    const char *cases = pair->paired
                            ? ts_arena_format(arena, "the same %s",
                                              ts_show_counted(pair->counts[TS_NEW], "case").text)
                            : ts_arena_format(arena, "%s and %s different cases",
                                              ts_show_count(pair->counts[TS_OLD]).text,
                                              ts_show_count(pair->counts[TS_NEW]).text);
    putchar('\n');
    ts_print_paragraph(0, "%s, %s%s%s, %s%s%s, on %s", at->suite->name,
                       renamed ? at->kernels[TS_OLD] : "", renamed ? " to " : "",
                       at->kernels[TS_NEW], ts_formats[pair->dtype].name, pair->params ? ", " : "",
                       pair->params ? pair->params : "", cases);
    print_columns(at);
    print_counts(strict ? "Cases that are neither ok nor unsupported"
                        : "Cases with a bug, crash, timeout or error",
                 &pair->findings, pair->paired,
                 pair->findings_change == TS_SAME
                     ? ""
                     : ts_arena_format(arena, ", which is %s", change_name(pair->findings_change)));
    ts_print_code(4, pair->findings_change == TS_WORSE ? replay_of(at, pair->findings.first_index)
                                                       : NULL);
    if (pair->imprecise_change == TS_WORSE && pair->findings_change != TS_WORSE) {
        print_counts("Cases that are imprecise, or worse", &pair->imprecise, pair->paired,
                     ", which is worse");
        ts_print_code(4, replay_of(at, pair->imprecise.first_index));
    }
    print_counts("Unsupported cases", &pair->unsupported, pair->paired, "");
    for (int row = 0; row < at->suite->outputs.count; row++) {
        if (pair->dropped_outputs >> row & 1) {
            print_counts(ts_arena_format(arena, "Cases with no %s", at->suite->outputs.items[row]),
                         &pair->missing[row], pair->paired, ", which is worse");
            ts_print_code(4, replay_of(at, pair->missing[row].first_index));
        }
        const ts_column_diff *column = &pair->columns[row];
        if (ts_column_change(column) == TS_WORSE && column->shifts.worst_index >= 0) {
            ts_print_paragraph(2, "The case in which %s lost most:", at->suite->outputs.items[row]);
            ts_print_code(4, replay_of(at, column->shifts.worst_index));
        }
    }
}

static void print_text(const ts_diff *diff, ts_reading *reading, const ts_args *args) {
    const char *accuracy = diff->drops_outputs ? "a kernel no longer gives an output that it gave"
                                               : "accuracy is no worse";
    accuracy = diff->less_accurate ? "accuracy got worse" : accuracy;
    const char *speed = diff->request.gates_speed
                            ? ", and a kernel got slower"
                            : ", and a kernel got slower, which only --speed counts";
    if (diff->enough_cases || diff->regression) {
        ts_print_paragraph(
            0, "%s: %s%s. Errors are relative L2 against fp64, and a change counts from %s.",
            diff->regression ? "Regression" : "No regression", accuracy, diff->slower ? speed : "",
            ts_show_share(diff->request.min_change).text);
    }
    for (int i = 0; i < diff->notes.count; i++) {
        ts_print_paragraph(0, "%s", diff->notes.items[i]);
    }
    for (int i = 0; i < diff->count; i++) {
        view at = view_of(diff, i, reading);
        print_pair(&at, diff->request.strict);
    }
    ts_print_next(reading, args, "summary", NULL);
}

static ts_exit compare(ts_reading *old, ts_reading *new, const ts_args *args, ts_error *error) {
    if (old->run.manifest->is_pytest || new->run.manifest->is_pytest) {
        return ts_pytest_diff(old, new, args, error);
    }
    ts_diff_request request = {.runs = {&old->run, &new->run},
                               .kernels = {ts_arg(args, "old"), ts_arg(args, "new")},
                               .min_change = TS_USUAL_MIN_CHANGE,
                               .gates_speed = ts_arg(args, "speed") != NULL,
                               .strict = ts_arg(args, "strict") != NULL};
    if (!request.kernels[TS_OLD] != !request.kernels[TS_NEW] ||
        (ts_arg(args, "kernel") && (request.kernels[TS_OLD] || old == new))) {
        ts_error_set(
            error, TS_BAD_INPUT,
            "name two kernels with both --old and --new, or one kernel of two runs with --kernel");
        return TS_EXIT_FAILED;
    }
    ts_diff diff;
    if (!ts_arg_share(args, "min-change", 0, TS_MOST_MIN_CHANGE, &request.min_change, error) ||
        !ts_arg_by_params(args, new, &request.by, error) ||
        !ts_diff_runs(&request, new->arena, &diff, error)) {
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args, diff_json(&diff, new));
    } else {
        print_text(&diff, new, args);
    }
    if (!diff.regression && !diff.enough_cases) {
        ts_error_set(error, TS_TOO_LITTLE,
                     "too few measured cases to compare: each side needs %d, and about 1,000 to "
                     "show a change of 20%%",
                     TS_FEWEST_COMPARED);
        return TS_EXIT_FAILED;
    }
    return diff.regression ? TS_EXIT_FINDING : TS_EXIT_FINE;
}

static ts_exit compare_with_second(ts_reading *old, const ts_args *args, ts_error *error) {
    if (args->operand_count == 1) {
        return compare(old, old, args, error);
    }
    ts_reading new;
    ts_exit status = ts_reading_open(args->operands[1], args, old->arena, &new, error)
                         ? compare(old, &new, args, error)
                         : TS_EXIT_FAILED;
    ts_reading_close(&new);
    return status;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(compare_with_second, args, arena, error);
}

const ts_command ts_diff_command = {
    .name = "diff",
    .summary = "Compare the accuracy and speed of two runs, or of two kernels in one",
    .operands = "old.h5 [new.h5]",
    .least_operands = 1,
    .most_operands = 2,
    .flags = {{"old", "KERNEL", "compare this kernel..."},
              {"new", "KERNEL", "...with this one (default: kernels of the same name)"},
              {"min-change", "SHARE", "the least change that counts (default: 5%)"},
              {"speed", NULL, "count a slower kernel as a regression"},
              TS_BY_PARAMS_FLAG,
              TS_SELECTION_FLAGS,
              TS_STRICT_FLAG},
    .example = "tolsweep diff main.h5 branch.h5",
    .run = run,
};
