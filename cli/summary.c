#include "analysis/summary/summary_json.h"
#include "cli/pytest_run.h"
#include "cli/run_common.h"

#include <stdio.h>

static void print_lead(ts_reading *reading, const ts_summary *summary) {
    const ts_manifest *manifest = reading->run.manifest;
    ts_arena *arena = reading->arena;
    ts_print_paragraph(0, "%s", ts_summary_sentence(summary, arena));
    ts_print_alarms(reading, ts_summary_alarms(manifest, summary, arena));
    ts_words unmeasured = ts_summary_unmeasured(manifest, summary, arena);
    for (int i = 0; i < unmeasured.count; i++) {
        ts_print_paragraph(0, "%s", unmeasured.items[i]);
    }
    for (int i = 0; i < summary->outlier_count; i++) {
        ts_print_paragraph(0, "%s", ts_outlier_sentence(manifest, &summary->outliers[i], arena));
    }
}

/* The kernels of one suite. */
typedef struct section {
    ts_reading *reading;
    const ts_suite_info *suite;
    ts_kernel_summary *const *kernels;
    int count;
} section;

static const char *kernel_name(const section *part, const ts_kernel_summary *kernel) {
    const char *parts[] = {part->suite->kernels.items[kernel->kernel], kernel->params};
    return ts_join(part->reading->arena, " ", parts, TS_COUNT(parts));
}

static void start_row(ts_table *table, const section *part, const ts_kernel_summary *kernel) {
    ts_table_cell(table, "%s", kernel_name(part, kernel));
    ts_table_cell(table, "%s", ts_formats[kernel->dtype].name);
}

static void print_kernels(const section *part) {
    ts_table table = {part->reading->arena};
    ts_table_headings(&table, "kernel|dtype|median time|verdicts");
    for (int k = 0; k < part->count; k++) {
        const ts_kernel_summary *kernel = part->kernels[k];
        start_row(&table, part, kernel);
        ts_table_cell(&table, "%s",
                      kernel->seconds.count > 0
                          ? ts_show_duration(ts_sketch_quantile(&kernel->seconds, 0.5)).text
                          : "-");
        ts_table_cell(&table, "%s", ts_verdict_list(&kernel->verdicts, table.arena));
        ts_table_end_row(&table);
    }
    ts_table_print(&table, 2);
}

static void print_errors(const section *part) {
    static const struct {
        ts_measure_kind measure;
        double share;
    } columns[] = {{TS_MAX_ABS_ERR, 0.5},
                   {TS_MAX_ABS_ERR, 0.99},
                   {TS_MAX_ABS_ERR, 1},
                   {TS_REL_L2, 0.5},
                   {TS_MAX_ULP_ERR, 0.5}};
    ts_table table = {part->reading->arena};
    ts_table_headings(&table, "|||max error|||rel. L2|max ulps|correctly");
    ts_table_headings(&table, "kernel|dtype|output|median|99%|largest|median|median|rounded");
    for (int k = 0; k < part->count; k++) {
        for (int row = 0; row < part->suite->outputs.count; row++) {
            const ts_output_summary *output = &part->kernels[k]->outputs[row];
            if (output->measures[TS_MAX_ABS_ERR].count == 0) {
                continue;
            }
            start_row(&table, part, part->kernels[k]);
            ts_table_cell(&table, "%s", part->suite->outputs.items[row]);
            for (int i = 0; i < TS_COUNT(columns); i++) {
                const ts_sketch *sketch = &output->measures[columns[i].measure];
                ts_table_cell(&table, "%s",
                              ts_show_rough(ts_sketch_quantile(sketch, columns[i].share)).text);
            }
            ts_table_cell(&table, "%s", ts_show_share(ts_mean_exact_share(output)).text);
            ts_table_end_row(&table);
        }
    }
    ts_table_print(&table, 2);
}

static const char *failing_outputs(const section *part, const ts_kernel_summary *kernel, int rule) {
    const char *parts[TS_MAX_OUTPUTS] = {0};
    for (int row = 0; row < part->suite->outputs.count; row++) {
        int64_t failures = kernel->outputs[row].rules[rule].failures;
        if (failures > 0) {
            parts[row] =
                ts_arena_format(part->reading->arena, "%s %s", part->suite->outputs.items[row],
                                ts_show_count(failures).text);
        }
    }
    return ts_join(part->reading->arena, ", ", parts, TS_MAX_OUTPUTS);
}

static void print_rules(const section *part) {
    ts_table table = {part->reading->arena};
    ts_table_headings(&table, "kernel|dtype|rule|fails|cases|by output");
    for (int k = 0; k < part->count; k++) {
        const ts_kernel_summary *kernel = part->kernels[k];
        for (int rule = 0; rule < part->suite->rule_count; rule++) {
            ts_rule_count count = kernel->rules[rule];
            if (count.cases == 0) {
                continue;
            }
            start_row(&table, part, kernel);
            ts_table_cell(&table, "%s", ts_rule_show(&part->suite->rules[rule], table.arena));
            ts_table_cell(&table, "%s",
                          ts_show_share((double)count.failures / (double)count.cases).text);
            ts_table_cell(&table, "%s of %s", ts_show_count(count.failures).text,
                          ts_show_count(count.cases).text);
            if (count.failures > 0) {
                ts_table_cell(&table, "%s", failing_outputs(part, kernel, rule));
            }
            ts_table_end_row(&table);
        }
    }
    ts_table_print(&table, 2);
}

static void print_worst(const section *part, const ts_kernel_summary *kernel) {
    const ts_suite_info *suite = part->suite;
    const char *name = ts_arena_format(part->reading->arena, "%s, %s", kernel_name(part, kernel),
                                       ts_formats[kernel->dtype].name);
    const ts_example *largest = ts_largest_error(suite, kernel);
    if (largest->present) {
        ts_print_paragraph(2, "%s: the largest error, %s in %s", name,
                           ts_show_rough(largest->max_abs_err).text,
                           suite->outputs.items[largest->output]);
        ts_print_replay(part->reading, 4, largest, NULL);
    }
    for (int rule = 0; rule < suite->rule_count; rule++) {
        if (kernel->first_failures[rule].present) {
            ts_print_paragraph(2, "%s: the first case to fail %s", name,
                               ts_rule_show(&suite->rules[rule], part->reading->arena));
            ts_print_replay(part->reading, 4, &kernel->first_failures[rule], &suite->rules[rule]);
        }
    }
    const ts_example *unjudged = &kernel->verdicts.worst[TS_UNJUDGED];
    if (unjudged->present) {
        ts_print_paragraph(2, "%s: an unjudged case, since %s", name,
                           ts_reasons[unjudged->reason].meaning);
        ts_print_replay(part->reading, 4, unjudged, NULL);
    }
    const ts_example *declined = &kernel->verdicts.worst[TS_UNSUPPORTED];
    if (declined->present && declined->message) {
        ts_print_paragraph(2, "%s: the first unsupported case: %s", name,
                           ts_first_line(part->reading->arena, declined->message));
    }
    if (kernel->nondeterministic > 0) {
        ts_print_paragraph(2, "%s: a second call gave other bits in %s of the cases that had one",
                           name, ts_show_count(kernel->nondeterministic).text);
        ts_print_replay(part->reading, 4, &kernel->first_nondeterministic, NULL);
    }
}

/* Every kernel has the same cases, so the first speaks for all. */
static void print_quantisation(const section *part) {
    for (int k = 0; k < part->count && part->kernels[k]->kernel == part->kernels[0]->kernel; k++) {
        const ts_sketch *errors = &part->kernels[k]->quantisation_error;
        if (errors->count > 0) {
            ts_print_paragraph(2,
                               "Apart from these errors, quantising the inputs moved the %s "
                               "cases' answers by a relative L2 of %s (median), and at most %s.",
                               ts_formats[part->kernels[k]->dtype].name,
                               ts_show_rough(ts_sketch_quantile(errors, 0.5)).text,
                               ts_show_rough(ts_sketch_quantile(errors, 1)).text);
        }
    }
}

static void print_section(const section *part) {
    const ts_suite_info *suite = part->suite;
    putchar('\n');
    ts_print_paragraph(0, "%s: %s, with errors against fp64. Inputs: %s. Shapes: %s.", suite->name,
                       suite->op, suite->inputs, suite->shapes);
    bool is_estimated = false;
    for (int k = 0; k < part->count; k++) {
        is_estimated |= part->kernels[k]->is_estimated;
    }
    if (is_estimated) {
        ts_print_paragraph(0, "%s", ts_estimate_notice);
    }
    putchar('\n');
    print_kernels(part);
    putchar('\n');
    print_errors(part);
    print_quantisation(part);
    if (suite->rule_count > 0) {
        putchar('\n');
        ts_print_paragraph(2, "Rules, against %s:", ts_against_phrase(suite, part->reading->arena));
        print_rules(part);
    }
    putchar('\n');
    for (int k = 0; k < part->count; k++) {
        print_worst(part, part->kernels[k]);
    }
}

static void print_summary(ts_reading *reading, const ts_summary *summary) {
    print_lead(reading, summary);
    for (int first = 0; first < summary->kernel_count;) {
        int suite = summary->kernels[first]->suite;
        section part = {reading, &reading->run.manifest->suites[suite], summary->kernels + first};
        while (first < summary->kernel_count && summary->kernels[first]->suite == suite) {
            first++;
            part.count++;
        }
        print_section(&part);
    }
    ts_print_next(reading, "recommend", "");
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
        print_summary(reading, &summary);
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
    .flags = {TS_BY_PARAMS_FLAG, TS_SELECTION_FLAGS, TS_STRICT_FLAG},
    .example = "tolsweep summary run.h5 --dtype bf16",
    .run = run,
};
