#include "analysis/store/layout.h"

#include <stdlib.h>
#include <string.h>

typedef struct field_row {
    const char *name;
    ts_cell cell;
    size_t offset;
    unsigned part;
    bool packed;
} field_row;

#define OF_CASE(field) offsetof(ts_record, field)
#define OF_RESULT(field) offsetof(ts_result, field)
#define OF_OUTCOME(field) offsetof(ts_rule_outcome, field)

static const field_row case_rows[] = {
    {"index", TS_CELL_I64, OF_CASE(index), 0},
    {"origin", TS_CELL_I32, OF_CASE(origin), 0},
    {"setting", TS_CELL_I32, OF_CASE(setting), 0, true},
    {"input_hash", TS_CELL_U64, OF_CASE(input_hash), TS_PART_HASHES},
    {"elements", TS_CELL_I64, OF_CASE(elements), TS_PART_SHAPES},
};

/* Only a run with a quantised suite has it. */
static const field_row quantisation_row = {"quantisation_error", TS_CELL_F32,
                                           OF_CASE(quantisation_error), TS_PART_RELATIVE, true};

/* The rows of ts_metric_table follow these. */
static const field_row result_rows[] = {
    {"flags", TS_CELL_I32, OF_RESULT(flags), 0, true},
    {"output_hash", TS_CELL_U64, OF_RESULT(output_hash), TS_PART_HASHES},
    {"seconds", TS_CELL_F32, OF_RESULT(seconds), TS_PART_TIMES},
    {"score", TS_CELL_F32, OF_RESULT(score), TS_PART_JUDGEMENT},
    {"elements", TS_CELL_I64, OF_RESULT(metrics.elements), TS_PART_BASELINES},
};

/* Only a run of pytest has them. */
static const field_row asserted_rows[] = {
    {"atol", TS_CELL_F64, OF_RESULT(asserted.atol), TS_PART_HULLS, true},
    {"rtol", TS_CELL_F64, OF_RESULT(asserted.rtol), TS_PART_HULLS, true},
    {"value", TS_CELL_F64, OF_RESULT(asserted.value), TS_PART_ERRORS},
    {"max_actual", TS_CELL_F64, OF_RESULT(asserted.max_actual), TS_PART_MAGNITUDES},
};

static const field_row outcome_rows[] = {
    {"pass", TS_CELL_FLAG, OF_OUTCOME(pass), TS_PART_RULES},
    {"mismatches", TS_CELL_I64, OF_OUTCOME(mismatches), TS_PART_THE_REST},
    {"max_diff", TS_CELL_F64, OF_OUTCOME(max_diff), TS_PART_THE_REST},
};

size_t ts_names_width(ts_names names) {
    size_t width = 0;
    for (int i = 0; i < names.count; i++) {
        size_t length = strlen(ts_name_at(names, i));
        width = length > width ? length : width;
    }
    return width;
}

static size_t widened(size_t width, ts_words words) {
    size_t longest = ts_names_width(TS_WORD_NAMES(words));
    return longest > width ? longest : width;
}

static void add_fields(ts_h5_file *file, const char *prefix, size_t offset, const field_row *rows,
                       int count, ts_fields *fields) {
    for (int i = 0; i < count; i++) {
        const char *name = ts_arena_format(&file->arena, "%s%s", prefix, rows[i].name);
        fields->items[fields->count++] =
            (ts_field){ts_column_new(file, name, rows[i].cell, 0, rows[i].packed),
                       offset + rows[i].offset, rows[i].part};
    }
}

static ts_column *text_column(ts_h5_file *file, const char *name, size_t width) {
    return ts_column_new(file, name, TS_CELL_TEXT, width, true);
}

/* A custom op's names may hold a slash, which would start a group. */
static const char *shape_path(ts_arena *arena, const char *kind, const char *name) {
    ts_buffer path = {0};
    ts_buffer_print(&path, "/cases/%s_", kind);
    for (const char *at = name; *at; at++) {
        ts_buffer_print(&path, strchr("/%", *at) ? "%%%02X" : "%c", *at);
    }
    return ts_buffer_finish(&path, arena);
}

static ts_column *shape_column(ts_h5_file *file, ts_store_layout *layout, const char *path,
                               ts_cell cell, size_t width) {
    for (int i = 0; i < layout->shape_count; i++) {
        if (strcmp(layout->shapes[i]->name, path) == 0) {
            return layout->shapes[i];
        }
    }
    ts_column *column = ts_column_new(file, path, cell, width, cell == TS_CELL_TEXT);
    layout->shapes[layout->shape_count++] = column;
    return column;
}

static ts_column *choice_column(ts_h5_file *file, ts_store_layout *layout,
                                const ts_manifest *manifest, const char *name) {
    size_t width = 0;
    bool also_a_number = false;
    for (int s = 0; s < manifest->suite_count; s++) {
        const ts_suite_info *suite = &manifest->suites[s];
        int option = ts_name_find(TS_WORD_NAMES(suite->options), name);
        if (option >= 0) {
            width = widened(width, suite->choices[option]);
            also_a_number |= suite->choices[option].count == 0;
        }
    }
    const char *path = shape_path(&file->arena, also_a_number ? "choice" : "option", name);
    return shape_column(file, layout, path, TS_CELL_TEXT, width);
}

static void lay_out_params(ts_h5_file *file, const ts_suite_info *suite, ts_store_layout *layout,
                           ts_column **columns) {
    const char *at = suite->settings.count > 0 ? suite->settings.items[0] : "";
    ts_param_text param;
    for (int i = 0; i < TS_MAX_PARAMS && ts_setting_next(&at, &param); i++) {
        const char *path = shape_path(&file->arena, "param", param.name);
        columns[i] = shape_column(file, layout, path, TS_CELL_TEXT, TS_PARAM_WORD);
    }
}

static void lay_out_shapes(ts_h5_file *file, const ts_manifest *manifest, ts_store_layout *layout) {
    ts_arena *arena = &file->arena;
    layout->suites = TS_ZEROS(arena, ts_suite_layout, manifest->suite_count);
    layout->shapes =
        TS_TAKE(arena, ts_column *,
                (int64_t)manifest->suite_count * (TS_MAX_DIMS + TS_MAX_OPTIONS + TS_MAX_PARAMS));
    for (int s = 0; s < manifest->suite_count; s++) {
        const ts_suite_info *suite = &manifest->suites[s];
        for (int i = 0; i < suite->dims.count; i++) {
            const char *path = shape_path(arena, "dim", suite->dims.items[i]);
            layout->suites[s].dims[i] = shape_column(file, layout, path, TS_CELL_I64, 0);
        }
        for (int i = 0; i < suite->options.count; i++) {
            const char *name = suite->options.items[i];
            layout->suites[s].options[i] =
                suite->choices[i].count > 0
                    ? choice_column(file, layout, manifest, name)
                    : shape_column(file, layout, shape_path(arena, "option", name), TS_CELL_F64, 0);
        }
        lay_out_params(file, suite, layout, layout->suites[s].params);
    }
}

static int compare_offsets(const void *a, const void *b) {
    return (int)((const field_row *)a)->offset - (int)((const field_row *)b)->offset;
}

/* Datasets are made in the order of the fields, which fixes the bytes of the file. */
static void add_metrics(ts_h5_file *file, const ts_manifest *manifest, ts_fields *fields) {
    static const ts_cell cells[] = {
        [TS_F32] = TS_CELL_F32, [TS_F64] = TS_CELL_F64, [TS_I64] = TS_CELL_I64};
    int most = TS_FORMAT_1_METRICS + ts_added_metrics.count;
    field_row *rows = TS_TAKE(&file->arena, field_row, most);
    int count = 0;
    for (int i = 0; i < most; i++) {
        int added = i - TS_FORMAT_1_METRICS;
        const ts_metric *metric = added < 0 ? &ts_metric_table[i] : &ts_added_metrics.items[added];
        if (added < 0 || ts_name_find(TS_WORD_NAMES(manifest->added_metrics), metric->name) >= 0) {
            rows[count++] = (field_row){metric->name, cells[metric->dtype], metric->offset,
                                        metric->part, metric->repeats};
        }
    }
    qsort(rows, (size_t)count, sizeof *rows, compare_offsets);
    add_fields(file, "/results/", OF_RESULT(metrics), rows, count, fields);
}

static void lay_out_results(ts_h5_file *file, const ts_manifest *manifest,
                            ts_store_layout *layout) {
    size_t kernel_width = 0;
    size_t output_width = 0;
    int rule_count = 0;
    for (int s = 0; s < manifest->suite_count; s++) {
        kernel_width = widened(kernel_width, manifest->suites[s].kernels);
        output_width = widened(output_width, manifest->suites[s].outputs);
        rule_count = (int)ts_max(rule_count, manifest->suites[s].rule_count);
    }
    layout->result_case = ts_column_new(file, "/results/case", TS_CELL_I64, 0, false);
    layout->kernel = text_column(file, "/results/kernel", kernel_width);
    layout->output = text_column(file, "/results/output", output_width);
    layout->dtype = text_column(file, "/results/dtype", ts_names_width(TS_ALL_NAMES(ts_formats)));
    layout->verdict =
        text_column(file, "/results/verdict", ts_names_width(TS_ALL_NAMES(ts_verdicts)));
    layout->reason = text_column(file, "/results/reason", ts_names_width(TS_ALL_NAMES(ts_reasons)));
    layout->hull_size = ts_column_new(file, "/results/hull_size", TS_CELL_U8, 0, false);
    layout->message_size = ts_column_new(file, "/results/message_size", TS_CELL_I32, 0, true);

    ts_fields *fields = &layout->result_fields;
    fields->items = TS_TAKE(&file->arena, ts_field,
                            TS_COUNT(result_rows) + TS_COUNT(asserted_rows) + TS_FORMAT_1_METRICS +
                                ts_added_metrics.count + TS_MAX_RULES * TS_COUNT(outcome_rows));
    add_fields(file, "/results/", 0, result_rows, TS_COUNT(result_rows), fields);
    add_metrics(file, manifest, fields);
    add_fields(file, "/results/", 0, asserted_rows,
               manifest->is_pytest ? TS_COUNT(asserted_rows) : 0, fields);
    for (int i = 0; i < rule_count; i++) {
        add_fields(file, ts_arena_format(&file->arena, "/results/rule%d_", i),
                   OF_RESULT(rules) + (size_t)i * sizeof(ts_rule_outcome), outcome_rows,
                   TS_COUNT(outcome_rows), fields);
    }
}

static bool has_quantised_suite(const ts_manifest *manifest) {
    bool found = false;
    for (int s = 0; s < manifest->suite_count; s++) {
        found |= manifest->suites[s].is_quantised;
    }
    return found;
}

ts_store_layout ts_store_lay_out(ts_h5_file *file, const ts_manifest *manifest) {
    ts_store_layout layout = {0};
    layout.suite = text_column(file, "/cases/suite",
                               ts_names_width(TS_NAMES(manifest->suites, manifest->suite_count)));
    layout.case_dtype = text_column(file, "/cases/dtype", ts_names_width(TS_ALL_NAMES(ts_formats)));
    layout.case_fields.items = TS_TAKE(&file->arena, ts_field, TS_COUNT(case_rows) + 1);
    add_fields(file, "/cases/", 0, case_rows, TS_COUNT(case_rows), &layout.case_fields);
    add_fields(file, "/cases/", 0, &quantisation_row, has_quantised_suite(manifest),
               &layout.case_fields);
    lay_out_shapes(file, manifest, &layout);
    lay_out_results(file, manifest, &layout);
    layout.hull_ref = ts_column_new(file, "/hulls/ref", TS_CELL_F64, 0, false);
    layout.hull_err = ts_column_new(file, "/hulls/err", TS_CELL_F64, 0, false);
    layout.messages = ts_column_new(file, "/messages", TS_CELL_U8, 0, true);
    layout.suite_cases = ts_column_new(file, "/suites/cases", TS_CELL_I64, 0, false);
    return layout;
}
