#include "cli/advice_text.h"

#include "analysis/tolerance/scope.h"
#include "analysis/tolerance/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    TOPIC_WIDTH = 14
};

bool ts_wants_details(const ts_args *args) {
    const char *power = ts_arg(args, "power");
    return ts_arg(args, "verbose") || (power && strcmp(power, "0") != 0);
}

const char *ts_show_test_rate(const ts_advice_row *row, double case_rate) {
    return ts_arena_format(row->arena, "%.3g%%",
                           100 * ts_test_rate(case_rate, row->calibration->request.test_cases));
}

const char *ts_test_noun(const ts_advice_row *row) {
    int64_t cases = row->calibration->request.test_cases;
    return cases > 1 ? ts_arena_format(row->arena, "%s-case tests", ts_show_count(cases).text)
                     : "cases";
}

const char *ts_catch_sentence(const ts_advice_row *row) {
    return row->least_error < 1 ? ts_arena_format(row->arena, " It catches errors of %s.",
                                                  ts_show_share(row->least_error).text)
                                : "";
}

static ts_advice_row row_of(const ts_calibration *calibration, const ts_advice *advice,
                            const ts_defect_runs *runs, ts_arena *arena) {
    bool audit = calibration->request.audit;
    const ts_advice *subject = audit ? advice : ts_offered(advice);
    ts_advice_row row = {.calibration = calibration,
                         .advice = advice,
                         .label = ts_facet_label(advice->names, arena),
                         .expected = ts_expected_phrase(&calibration->groups, subject, arena),
                         .has_tolerance = audit || advice->standing == TS_PROMISED,
                         .rule = audit ? ts_old_rule_settled(advice->promises[0]) : subject->rule,
                         .details = TS_TAKE(arena, ts_details, advice->promise_count),
                         .least_error = NAN,
                         .arena = arena};
    for (int p = 0; p < advice->promise_count; p++) {
        row.details[p] = ts_details_of(calibration, advice, advice->promises[p], runs, arena);
        row.least_error = fmax(row.least_error, row.details[p].least_error);
    }
    return row;
}

/* Returns whether it printed anything. */
static bool print_findings(ts_reading *reading, ts_alarms alarms, bool shows_all) {
    ts_alarms shown = {.items = TS_TAKE(reading->arena, ts_alarm, alarms.count)};
    for (int i = 0; i < alarms.count; i++) {
        ts_verdict verdict = alarms.items[i].verdict;
        if (shows_all || ts_verdict_is_finding(verdict, false) || verdict == TS_UNJUDGED) {
            shown.items[shown.count++] = alarms.items[i];
        }
    }
    ts_print_alarms(reading, shown);
    if (shown.count > 0 && shown.items[0].verdict == TS_BUG) {
        ts_print_coloured(TS_BOLD, 0,
                          "Fix the bug before choosing a tolerance: one from these cases may "
                          "be wide enough to hide it.");
    }
    return shown.count > 0 || ts_run_file_gaps(&reading->run, reading->arena);
}

/* Such cases are no findings, so a brief answer only counts them. */
static void print_doubts(ts_alarms alarms, ts_arena *arena) {
    ts_verdict_count doubts = {0};
    for (int i = 0; i < alarms.count; i++) {
        ts_verdict verdict = alarms.items[i].verdict;
        if (verdict == TS_SUSPECT || verdict == TS_IMPRECISE) {
            doubts.counts[verdict] += alarms.items[i].counts->counts[verdict];
        }
    }
    const char *list = ts_verdict_list(&doubts, arena);
    if (*list) {
        ts_print_coloured(TS_YELLOW, 0,
                          "Some cases are not `ok`: %s. `tolsweep summary` shows them.", list);
    }
}

static void print_heading(const ts_advice_row *row, const ts_advice_layout *layout,
                          bool is_verbose) {
    if (row->has_tolerance) {
        layout->print_heading(row, is_verbose);
    } else {
        ts_print_coloured(TS_RED, 0, "%s: no tolerance", row->label);
    }
}

static void print_details(const ts_advice_row *row) {
    bool is_shared = row->advice->promise_count > 1;
    for (int p = 0; p < row->advice->promise_count; p++) {
        if (is_shared) {
            ts_print_paragraph(
                2, "%s:", ts_facet_label(row->advice->promises[p]->group->names, row->arena));
        }
        for (int i = 0; i < row->details[p].count; i++) {
            ts_detail detail = row->details[p].items[i];
            ts_print_labelled(is_shared ? 4 : 2, TOPIC_WIDTH, detail.topic,
                              detail.is_warning ? TS_YELLOW : TS_PLAIN, detail.text);
        }
    }
}

/* A group is named unless the heading just above has done that. */
static void print_warnings(const ts_advice_row *row, bool is_under_heading) {
    for (int p = 0; p < row->advice->promise_count; p++) {
        bool is_named = is_under_heading && row->advice->promise_count == 1;
        for (int i = 0; i < row->details[p].count; i++) {
            ts_detail detail = row->details[p].items[i];
            if (detail.is_warning && !is_named) {
                ts_print_paragraph(
                    0, "%s:", ts_facet_label(row->advice->promises[p]->group->names, row->arena));
                is_named = true;
            }
            if (detail.is_warning) {
                ts_print_coloured(TS_YELLOW, 2, "%s", detail.text);
            }
        }
    }
}

/* A table has a column for each facet and each parameter that any of its rows has. */
typedef struct columns {
    bool facets[TS_FACET_COUNT];
    bool rule_params[TS_RULE_PARAM_SCALE];
} columns;

static bool states(const ts_rule *rule, ts_rule_param rule_param) {
    return ts_rule_has_rule_param(rule->kind, rule_param) &&
           !isnan(ts_rule_param_value(rule, rule_param));
}

static columns add_headings(ts_table *table, ts_advice_rows rows) {
    columns has = {0};
    for (int facet = 0; facet < TS_FACET_COUNT; facet++) {
        for (int r = 0; r < rows.count; r++) {
            has.facets[facet] |= rows.items[r].advice->names[facet] != NULL;
        }
        if (has.facets[facet]) {
            ts_table_heading(table, ts_facet_names[facet]);
        }
    }
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        for (int r = 0; r < rows.count; r++) {
            has.rule_params[rule_param] |= states(&rows.items[r].rule, rule_param);
        }
        if (has.rule_params[rule_param]) {
            ts_table_heading(table, ts_rule_param_names[rule_param]);
        }
    }
    return has;
}

static void start_row(ts_table *table, const columns *has, const ts_advice_row *row) {
    for (int facet = 0; facet < TS_FACET_COUNT; facet++) {
        if (has->facets[facet]) {
            ts_table_cell(table, "%s", row->advice->names[facet] ? row->advice->names[facet] : "-");
        }
    }
    for (ts_rule_param rule_param = 0; rule_param < TS_RULE_PARAM_SCALE; rule_param++) {
        if (has->rule_params[rule_param]) {
            ts_table_cell(table, "%s",
                          states(&row->rule, rule_param)
                              ? ts_show_real(ts_rule_param_value(&row->rule, rule_param)).text
                              : "-");
            ts_table_colour(table, TS_BOLD);
        }
    }
}

/* The rows that are compared with the same as the first. */
static void print_table(ts_advice_rows rows, const ts_advice_layout *layout) {
    const ts_advice_row *first = &rows.items[0];
    ts_table table = {first->arena};
    layout->print_title(first);
    columns has = add_headings(&table, rows);
    ts_table_headings(&table,
                      ts_arena_format(first->arena, "%s|catches errors of", layout->headings));
    for (int r = 0; r < rows.count; r++) {
        const ts_advice_row *row = &rows.items[r];
        if (strcmp(row->expected, first->expected) == 0) {
            start_row(&table, &has, row);
            layout->add_cells(&table, row);
            const char *beyond = isnan(row->least_error) ? "-" : "100% or more";
            ts_table_cell(&table, "%s",
                          row->least_error < 1 ? ts_show_share(row->least_error).text : beyond);
            ts_table_end_row(&table);
        }
    }
    putchar('\n');
    ts_table_print(&table, 2);
    putchar('\n');
}

static void print_tables(ts_advice_rows rows, const ts_advice_layout *layout) {
    ts_words done = {.items = TS_TAKE(rows.items[0].arena, const char *, rows.count)};
    for (int r = 0; r < rows.count; r++) {
        if (ts_name_find(TS_WORD_NAMES(done), rows.items[r].expected) < 0) {
            done.items[done.count++] = rows.items[r].expected;
            print_table((ts_advice_rows){rows.count - r, rows.items + r}, layout);
        }
    }
}

static void print_briefly(ts_advice_rows all, const ts_advice_layout *layout, ts_arena *arena) {
    ts_advice_rows rows = {.items = TS_TAKE(arena, ts_advice_row, all.count)};
    for (int r = 0; r < all.count; r++) {
        if (all.items[r].has_tolerance) {
            rows.items[rows.count++] = all.items[r];
        }
    }
    if (rows.count == 1) {
        layout->print_heading(&rows.items[0], false);
        layout->print_sentences(&rows.items[0]);
    } else if (rows.count > 1) {
        print_tables(rows, layout);
    }
    if (rows.count > 0 && layout->print_ending) {
        layout->print_ending(rows);
    }
    for (int r = 0; r < rows.count; r++) {
        print_warnings(&rows.items[r], rows.count == 1);
    }
    for (int r = 0; r < all.count; r++) {
        if (!all.items[r].has_tolerance) {
            print_heading(&all.items[r], layout, false);
            print_warnings(&all.items[r], true);
        }
    }
}

static void print_in_full(ts_advice_rows rows, const ts_advice_layout *layout) {
    for (int r = 0; r < rows.count; r++) {
        printf("%s", r > 0 ? "\n" : "");
        print_heading(&rows.items[r], layout, true);
        print_details(&rows.items[r]);
    }
}

bool ts_print_advice(ts_reading *reading, const ts_args *args, const ts_calibration *calibration,
                     const ts_defect_runs *runs, const ts_advice_layout *layout) {
    ts_arena *arena = reading->arena;
    ts_advice_rows rows = {calibration->advice_count,
                           TS_TAKE(arena, ts_advice_row, calibration->advice_count)};
    for (int r = 0; r < rows.count; r++) {
        rows.items[r] = row_of(calibration, &calibration->advice[r], runs, arena);
    }
    bool is_verbose = ts_wants_details(args);
    bool shows_doubts = is_verbose || ts_arg(args, "strict");
    ts_alarms alarms = ts_calibration_alarms(calibration, arena);
    if (print_findings(reading, alarms, shows_doubts) && rows.count > 0) {
        putchar('\n');
    }
    is_verbose ? print_in_full(rows, layout) : print_briefly(rows, layout, arena);
    if (!shows_doubts) {
        print_doubts(alarms, arena);
    }
    for (int i = 0; i < calibration->notes.count; i++) {
        ts_print_coloured(TS_YELLOW, 0, "%s", calibration->notes.items[i]);
    }
    if (!is_verbose && rows.count > 0) {
        ts_print_verbose_hint();
    }
    return !ts_print_replay_next(reading, alarms);
}
