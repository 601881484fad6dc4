#include "analysis/summary/summary_json.h"
#include "cli/pytest_run.h"
#include "cli/summary_details.h"

#include <stdio.h>

static void print_lead(ts_reading *reading, const ts_summary *summary, ts_alarms alarms) {
    const ts_manifest *manifest = reading->run.manifest;
    ts_arena *arena = reading->arena;
    ts_print_coloured(summary->broken_rules > 0 ? TS_RED : ts_colour_of_verdicts(&summary->calls),
                      0, "%s", ts_summary_sentence(summary, arena));
    ts_print_alarms(reading, alarms);
    ts_words unmeasured = ts_summary_unmeasured(manifest, summary, arena);
    for (int i = 0; i < unmeasured.count; i++) {
        ts_print_coloured(TS_YELLOW, 0, "%s", unmeasured.items[i]);
    }
    for (int i = 0; i < summary->outlier_count; i++) {
        ts_print_coloured(TS_YELLOW, 0, "%s",
                          ts_outlier_sentence(manifest, &summary->outliers[i], arena));
    }
}

static void add_row(ts_table *table, const ts_suite_info *suite, const ts_kernel_summary *kernel) {
    const char *name[] = {suite->kernels.items[kernel->kernel], kernel->params};
    const ts_example *largest = ts_largest_error(suite, kernel);
    bool is_measured = ts_measured_count(&kernel->verdicts) > 0;
    ts_table_cell(table, "%s", suite->name);
    ts_table_cell(table, "%s", ts_join(table->arena, " ", name, TS_COUNT(name)));
    ts_table_cell(table, "%s", ts_formats[kernel->dtype].name);
    ts_table_cell(table, "%s", ts_verdict_list(&kernel->verdicts, table->arena));
    ts_table_colour(table, ts_colour_of_verdicts(&kernel->verdicts));
    if (largest->present) {
        ts_table_cell(table, "%s in %s", ts_show_rough(largest->max_abs_err).text,
                      suite->outputs.items[largest->output]);
    } else {
        ts_table_cell(table, "%s", is_measured ? "0" : "-");
    }
    ts_table_cell(table, "%s",
                  kernel->seconds.count > 0
                      ? ts_show_duration(ts_sketch_quantile(&kernel->seconds, 0.5)).text
                      : "-");
    ts_table_end_row(table);
}

static void print_table(const ts_reading *reading, const ts_summary *summary) {
    ts_table table = {reading->arena};
    ts_table_headings(&table, "suite|kernel|dtype|verdicts|largest error vs fp64|median time");
    for (int k = 0; k < summary->kernel_count; k++) {
        add_row(&table, &reading->run.manifest->suites[summary->kernels[k]->suite],
                summary->kernels[k]);
    }
    putchar('\n');
    ts_table_print(&table, 2);
    putchar('\n');
}

static void print_warnings(ts_reading *reading, const ts_kernel_summary *kernel) {
    ts_arena *arena = reading->arena;
    const ts_suite_info *suite = &reading->run.manifest->suites[kernel->suite];
    const char *label = ts_kernel_label(reading->run.manifest, kernel, arena);
    for (int rule = 0; rule < suite->rule_count; rule++) {
        if (kernel->first_failures[rule].present) {
            ts_print_coloured(TS_RED, 0,
                              "%s fails the rule %s in %s of %s, against %s. The first:", label,
                              ts_rule_show(&suite->rules[rule], arena),
                              ts_show_count(kernel->rules[rule].failures).text,
                              ts_show_counted(kernel->rules[rule].cases, "case").text,
                              ts_against_phrase(suite, arena));
            ts_print_replay(reading, 2, &kernel->first_failures[rule], &suite->rules[rule]);
        }
    }
    const ts_example *declined = &kernel->verdicts.worst[TS_UNSUPPORTED];
    if (declined->present && declined->message) {
        ts_print_coloured(TS_YELLOW, 0, "%s: the first unsupported case: %s", label,
                          ts_first_line(arena, declined->message));
    }
    if (kernel->nondeterministic > 0) {
        ts_print_coloured(TS_YELLOW, 0,
                          "%s: a second call gave other bits in %s of the cases that had one",
                          label, ts_show_count(kernel->nondeterministic).text);
        ts_print_replay(reading, 2, &kernel->first_nondeterministic, NULL);
    }
}

/* The kernels of a suite lie together, so each suite is named once. */
static void print_estimated(const ts_reading *reading, const ts_summary *summary) {
    int told = -1;
    for (int k = 0; k < summary->kernel_count; k++) {
        const ts_kernel_summary *kernel = summary->kernels[k];
        if (kernel->is_estimated && kernel->suite != told) {
            told = kernel->suite;
            ts_print_paragraph(0, "%s: %s", reading->run.manifest->suites[told].name,
                               ts_estimate_notice);
        }
    }
}

static void print_summary(ts_reading *reading, const ts_args *args, const ts_summary *summary) {
    ts_alarms alarms = ts_summary_alarms(reading->run.manifest, summary, reading->arena);
    print_lead(reading, summary, alarms);
    print_table(reading, summary);
    for (int k = 0; k < summary->kernel_count; k++) {
        print_warnings(reading, summary->kernels[k]);
    }
    print_estimated(reading, summary);
    if (ts_arg(args, "verbose")) {
        ts_print_summary_details(reading, summary);
    } else {
        ts_print_verbose_hint();
    }
    if (!ts_print_replay_next(reading, alarms)) {
        ts_print_next(reading, args, "recommend", NULL);
    }
}

static ts_exit summarise(ts_reading *reading, const ts_args *args, ts_error *error) {
    if (reading->run.manifest->is_pytest) {
        return ts_pytest_summary(reading, args, error);
    }
    ts_summary summary;
    ts_words by;
    if (!ts_arg_by_params(args, reading, &by, error) ||
        !ts_summarise(&reading->run, by, NULL, NULL, reading->arena, &summary, error)) {
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args, ts_summary_json(&reading->run, &summary, ts_reading_replayer(reading),
                                           reading->arena));
    } else if (summary.cases > 0) {
        print_summary(reading, args, &summary);
    }
    bool strict = ts_arg(args, "strict") != NULL;
    if (ts_finding_count(&summary.calls, strict) > 0 || summary.broken_rules > 0) {
        return TS_EXIT_FINDING;
    }
    if (ts_measured_count(&summary.calls) == 0) {
        return ts_fail_empty(reading, error);
    }
    if (summary.calls.reasons[TS_FAR_OFF] > 0) {
        ts_error_set(error, TS_TOO_LITTLE, "in %s, %s",
                     ts_show_counted(summary.calls.reasons[TS_FAR_OFF], "call").text,
                     ts_reasons[TS_FAR_OFF].meaning);
        return TS_EXIT_FAILED;
    }
    ts_words unmeasured = ts_summary_unmeasured(reading->run.manifest, &summary, reading->arena);
    if (strict && unmeasured.count > 0) {
        ts_error_set(error, TS_TOO_LITTLE, "%s",
                     ts_plain_text(reading->arena, unmeasured.items[0]));
        return TS_EXIT_FAILED;
    }
    return TS_EXIT_FINE;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(summarise, args, arena, error);
}

const ts_command ts_summary_command = {
    .name = "summary",
    .summary = "Show a run's verdicts, errors, rule failures, times and worst cases",
    .operands = "run.h5",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {TS_BY_PARAMS_FLAG, TS_SELECTION_FLAGS, TS_STRICT_FLAG, TS_VERBOSE_FLAG},
    .example = "tolsweep summary run.h5 --dtype bf16",
    .run = run,
};
