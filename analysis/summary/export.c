#include "analysis/summary/export.h"

#include "analysis/summary/phrase.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The names of the columns of a suite's rule. */
typedef struct rule_columns {
    const char *text, *pass, *mismatches, *max_diff;
} rule_columns;

typedef struct exporting {
    const ts_manifest *manifest;
    const ts_export_request *request;
    ts_arena *arena;
    ts_words dims, options; /* of all suites */
    int rule_count;
    rule_columns rules[TS_MAX_RULES];
    const char **rule_texts; /* TS_MAX_RULES for each suite */
    bool has_params, has_quantisation;
    int64_t rows;
    ts_buffer shape; /* the cells of the case in hand that put_shape makes, after its first row */
    ts_table_writer table;
} exporting;

static void put_shape(exporting *out, const ts_suite_info *suite, const ts_record *record) {
    for (int i = 0; i < out->dims.count; i++) {
        const char *name = out->dims.items[i];
        int dim = ts_name_find(TS_WORD_NAMES(suite->dims), name + strlen("dim_"));
        int64_t length = dim < 0 ? TS_ABSENT : record->dims[dim];
        ts_put_integer(&out->table, name, length, length != TS_ABSENT);
    }
    for (int i = 0; i < out->options.count; i++) {
        const char *name = out->options.items[i];
        int option = ts_name_find(TS_WORD_NAMES(suite->options), name + strlen("option_"));
        double value = option < 0 ? NAN : record->options[option];
        if (option >= 0 && value >= 0 && value < suite->choices[option].count) {
            ts_put_text(&out->table, name, suite->choices[option].items[(int)value]);
        } else {
            ts_put_bare(&out->table, name, isfinite(value) ? ts_show_real(value).text : NULL);
        }
    }
    if (out->has_params) {
        ts_put_text(&out->table, "params",
                    suite->settings.count > 0 ? suite->settings.items[record->setting] : NULL);
    }
    ts_put_integer(&out->table, "input_elements", record->elements, true);
    if (out->has_quantisation) {
        ts_put_real(&out->table, "quantisation_error", record->quantisation_error, TS_FLOAT_DIGITS);
    }
}

static void put_shape_again(exporting *out, const ts_suite_info *suite, const ts_record *record) {
    if (out->shape.size > 0) {
        ts_buffer_append(&out->table.text, out->shape.data, out->shape.size);
        return;
    }
    size_t start = out->table.text.size;
    put_shape(out, suite, record);
    ts_buffer_append(&out->shape, out->table.text.data + start, out->table.text.size - start);
}

static void put_metrics(exporting *out, const ts_result *result) {
    ts_put_real(&out->table, "score", result->score, TS_FLOAT_DIGITS);
    ts_put_real(&out->table, "seconds", result->seconds, TS_FLOAT_DIGITS);
    ts_put_integer(&out->table, "elements", result->metrics.elements, true);
    for (int i = 0; i < TS_COUNT(ts_metric_table); i++) {
        const ts_metric *metric = &ts_metric_table[i];
        const void *field = (const char *)&result->metrics + metric->offset;
        if (metric->dtype == TS_F32) {
            ts_put_real(&out->table, metric->name, *(const float *)field, TS_FLOAT_DIGITS);
        } else if (metric->dtype == TS_F64) {
            ts_put_real(&out->table, metric->name, *(const double *)field, TS_DOUBLE_DIGITS);
        } else {
            int64_t value = *(const int64_t *)field;
            bool is_absent = metric->absent == TS_ABSENT && value == TS_ABSENT;
            ts_put_integer(&out->table, metric->name, value,
                           ts_verdict_is_measured(result->verdict) && !is_absent);
        }
    }
}

static void put_rules(exporting *out, int suite, const ts_result *result) {
    for (int i = 0; i < out->rule_count; i++) {
        const rule_columns *names = &out->rules[i];
        const char *text = out->rule_texts[suite * TS_MAX_RULES + i];
        bool applied = text && ts_result_is_compared(result);
        ts_rule_outcome outcome = applied ? result->rules[i] : (ts_rule_outcome){.max_diff = NAN};
        ts_put_text(&out->table, names->text, text);
        ts_put_bare(&out->table, names->pass, applied ? (outcome.pass ? "true" : "false") : NULL);
        ts_put_integer(&out->table, names->mismatches, outcome.mismatches, applied);
        ts_put_real(&out->table, names->max_diff, outcome.max_diff, TS_DOUBLE_DIGITS);
    }
}

static void put_row(exporting *out, const ts_record *record, const ts_result *result,
                    const char *replay) {
    const ts_suite_info *suite = &out->manifest->suites[record->suite];
    const ts_origin *origin =
        out->table.heading ? &(ts_origin){0} : &out->manifest->origins[record->origin];
    ts_start_row(&out->table);
    ts_put_text(&out->table, "suite", suite->name);
    ts_put_text(&out->table, "op", suite->op);
    ts_put_integer(&out->table, "index", record->index, true);
    ts_put_text(&out->table, "dtype", ts_formats[record->dtype].name);
    ts_put_text(&out->table, "kernel",
                out->table.heading ? NULL : suite->kernels.items[result->kernel]);
    ts_put_text(&out->table, "output",
                out->table.heading ? NULL : suite->outputs.items[result->output]);
    ts_put_text(&out->table, "output_dtype", ts_formats[result->dtype].name);
    ts_put_text(&out->table, "verdict", ts_verdicts[result->verdict].name);
    ts_put_text(&out->table, "reason", result->reason ? ts_reasons[result->reason].name : NULL);
    put_shape_again(out, suite, record);
    put_metrics(out, result);
    put_rules(out, record->suite, result);
    ts_put_integer(&out->table, "flags", result->flags, true);
    ts_put_hash(&out->table, "input_hash", record->input_hash);
    ts_put_hash(&out->table, "output_hash", result->output_hash);
    ts_put_text(&out->table, "host", origin->host);
    ts_put_text(&out->table, "device", origin->device);
    ts_put_text(&out->table, "message", result->message);
    ts_put_text(&out->table, "replay", replay);
    ts_end_row(&out->table);
}

static bool put_record(void *context, const ts_record *record, ts_error *error) {
    exporting *out = context;
    ts_replayer replayer = out->request->replayer;
    ts_mark mark = ts_arena_mark(out->arena);
    ts_buffer_clear(&out->shape);
    out->rows += record->result_count;
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        ts_example example = ts_example_of(record, answer.results, out->arena);
        const char *replay = replayer.line(replayer.context, &example, NULL);
        for (int i = 0; i < answer.count; i++) {
            put_row(out, record, &answer.results[i], replay);
        }
    }
    ts_arena_rewind(out->arena, mark);
    return ts_table_flush(&out->table, false, error);
}

static void add_columns(ts_words *columns, const char *prefix, ts_words names, ts_arena *arena) {
    for (int i = 0; i < names.count; i++) {
        const char *name = ts_arena_format(arena, "%s%s", prefix, names.items[i]);
        if (ts_name_find(TS_WORD_NAMES(*columns), name) < 0) {
            columns->items[columns->count++] = name;
        }
    }
}

static void add_suite(exporting *out, int row) {
    const ts_suite_info *suite = &out->manifest->suites[row];
    ts_arena *arena = out->arena;
    add_columns(&out->dims, "dim_", suite->dims, arena);
    add_columns(&out->options, "option_", suite->options, arena);
    out->has_params |= suite->settings.count > 0;
    out->has_quantisation |= suite->is_quantised;
    for (int i = 0; i < suite->rule_count; i++) {
        out->rule_texts[row * TS_MAX_RULES + i] = ts_rule_show(&suite->rules[i], arena);
    }
    for (; out->rule_count < suite->rule_count; out->rule_count++) {
        const char *stem = ts_arena_format(arena, "rule%d", out->rule_count);
        out->rules[out->rule_count] = (rule_columns){stem, ts_arena_format(arena, "%s_pass", stem),
                                                     ts_arena_format(arena, "%s_mismatches", stem),
                                                     ts_arena_format(arena, "%s_max_diff", stem)};
    }
}

/* Either format names the first columns in its first line: put_row's, or those of a run of pytest.
 */
bool ts_is_export(const char *path, const char *start, size_t size) {
    (void)path;
    (void)size;
    const char *json_key = strstr(start, ",\"output_dtype\":");
    bool is_json = ts_after(start, "{\"suite\":") || ts_after(start, "{\"test\":");
    return ts_after(start, "suite,op,index,dtype,kernel,output,output_dtype,verdict,") ||
           ts_after(start, "test,file,line,form,state,output_dtype,") ||
           (is_json && json_key && json_key < strchrnul(start, '\n'));
}

bool ts_export(ts_run_file *run, const ts_export_request *request, ts_arena *arena, int64_t *rows,
               ts_error *error) {
    int64_t suites = run->manifest->suite_count;
    exporting out = {run->manifest,
                     request,
                     arena,
                     .table = {request->format, request->sink, request->context, arena},
                     .dims.items = TS_TAKE(arena, const char *, TS_MAX_DIMS *suites),
                     .options.items = TS_TAKE(arena, const char *, TS_MAX_OPTIONS *suites),
                     .rule_texts = TS_ZEROS(arena, const char *, TS_MAX_RULES *suites)};
    for (int s = 0; s < suites; s++) {
        if (ts_run_file_selects(run, s)) {
            add_suite(&out, s);
        }
    }
    if (request->format == TS_CSV && suites > 0) {
        out.table.heading = true;
        put_row(&out, &(ts_record){0}, &(ts_result){0}, NULL);
        out.table.heading = false;
    }
    bool done = ts_run_file_walk(run, TS_ALL_PARTS, put_record, &out, error) &&
                ts_table_flush(&out.table, true, error);
    *rows = out.rows;
    ts_buffer_free(&out.shape);
    ts_buffer_free(&out.table.text);
    return done;
}
