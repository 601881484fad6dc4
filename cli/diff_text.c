#include "cli/diff_view.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static ts_shown show_ratio(double ratio) {
    ts_shown shown;
    if (ratio >= 2) {
        snprintf(shown.text, sizeof shown.text, "x%.3g", ratio);
    } else {
        snprintf(shown.text, sizeof shown.text, "%+.1f%%", round(1000 * (ratio - 1)) / 10 + 0.0);
    }
    return shown;
}

static const char *column_remark(const ts_diff_view *at, const ts_column_diff *column,
                                 bool is_time) {
    ts_arena *arena = at->reading->arena;
    const ts_column_shifts *shifts = &column->shifts;
    const char *parts[3] = {0};
    if (shifts->typical.cases < TS_FEWEST_COMPARED) {
        return "too few cases";
    }
    if (column->typical != TS_SAME) {
        parts[0] = is_time ? (column->typical == TS_WORSE ? "slower" : "faster")
                           : ts_change_name(column->typical);
    }
    if (column->tail != TS_SAME && column->tail != column->typical) {
        parts[1] = ts_arena_format(
            arena, "%s in the top %s of cases (%s)", ts_change_name(column->tail),
            ts_show_share(1 - shifts->tail_quantile).text, show_ratio(shifts->tail.ratio).text);
    }
    if (column->slice >= 0) {
        parts[2] = ts_arena_format(arena, "%s where %s (%s)", is_time ? "slower" : "worse",
                                   ts_slice_phrase(at, column->slice),
                                   show_ratio(shifts->slices[column->slice].ratio).text);
    }
    const char *remark = ts_join(arena, "; ", parts, TS_COUNT(parts));
    return *remark ? remark : "no change found";
}

static void print_columns(const ts_diff_view *at) {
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

static void print_pair(const ts_diff_view *at, bool strict) {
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
    print_counts(
        strict ? "Cases that are neither ok nor unsupported"
               : "Cases with a bug, crash, timeout or error",
        &pair->findings, pair->paired,
        pair->findings_change == TS_SAME
            ? ""
            : ts_arena_format(arena, ", which is %s", ts_change_name(pair->findings_change)));
    ts_print_code(4, pair->findings_change == TS_WORSE
                         ? ts_diff_replay(at, pair->findings.first_index)
                         : NULL);
    if (pair->imprecise_change == TS_WORSE && pair->findings_change != TS_WORSE) {
        print_counts("Cases that are imprecise, or worse", &pair->imprecise, pair->paired,
                     ", which is worse");
        ts_print_code(4, ts_diff_replay(at, pair->imprecise.first_index));
    }
    print_counts("Unsupported cases", &pair->unsupported, pair->paired, "");
    for (int row = 0; row < at->suite->outputs.count; row++) {
        if (pair->dropped_outputs >> row & 1) {
            print_counts(ts_arena_format(arena, "Cases with no %s", at->suite->outputs.items[row]),
                         &pair->missing[row], pair->paired, ", which is worse");
            ts_print_code(4, ts_diff_replay(at, pair->missing[row].first_index));
        }
        const ts_column_diff *column = &pair->columns[row];
        if (ts_column_change(column) == TS_WORSE && column->shifts.worst_index >= 0) {
            ts_print_paragraph(2, "The case in which %s lost most:", at->suite->outputs.items[row]);
            ts_print_code(4, ts_diff_replay(at, column->shifts.worst_index));
        }
    }
}

void ts_diff_print(const ts_diff *diff, ts_reading *reading, const ts_args *args) {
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
        ts_diff_view at = ts_diff_view_of(diff, i, reading);
        print_pair(&at, diff->request.strict);
    }
    ts_print_next(reading, args, "summary", NULL);
}
