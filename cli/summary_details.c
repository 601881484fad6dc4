#include "cli/summary_details.h"

#include <stdio.h>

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
    const ts_example *unjudged = &kernel->verdicts.worst[TS_UNJUDGED];
    if (unjudged->present) {
        ts_print_paragraph(2, "%s: an unjudged case, since %s", name,
                           ts_reasons[unjudged->reason].meaning);
        ts_print_replay(part->reading, 4, unjudged, NULL);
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
    ts_print_coloured(TS_BOLD, 0, "%s: %s, with errors against fp64. Inputs: %s. Shapes: %s.",
                      suite->name, suite->op, suite->inputs, suite->shapes);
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

void ts_print_summary_details(ts_reading *reading, const ts_summary *summary) {
    for (int first = 0; first < summary->kernel_count;) {
        int suite = summary->kernels[first]->suite;
        section part = {reading, &reading->run.manifest->suites[suite], summary->kernels + first};
        while (first < summary->kernel_count && summary->kernels[first]->suite == suite) {
            first++;
            part.count++;
        }
        print_section(&part);
        printf("%s", first < summary->kernel_count ? "\n" : "");
    }
}
