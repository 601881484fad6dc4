#include "analysis/summary/export.h"

#include "analysis/summary/phrase.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 16
};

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
    bool heading; /* the row in hand is CSV's first, of names */
    int cells;    /* so far in that row */
    int64_t rows;
    ts_buffer shape; /* the cells of the case in hand that put_shape makes, after its first row */
    ts_buffer text;
} exporting;

static void append(exporting *out, const char *text) {
    ts_buffer_append(&out->text, text, strlen(text));
}

/* A spreadsheet would run a cell that begins like a formula, even in quotes or after a semicolon
 * where that is its separator. An apostrophe makes it text. */
static void append_csv_text(exporting *out, const char *text) {
    append(out, "\"");
    bool at_start = true;
    for (const char *at = ts_plain_text(out->arena, text); *at; at++) {
        append(out, at_start && strchr("=+-@", *at) ? "'" : "");
        ts_buffer_append(&out->text, at, 1);
        append(out, *at == '"' ? "\"" : "");
        at_start = *at == ';' || (at_start && (*at == ' ' || *at == '"'));
    }
    append(out, "\"");
}

static bool is_bare_word(const char *text) {
    while ((*text >= 'a' && *text <= 'z') || (*text >= '0' && *text <= '9') || *text == '_') {
        text++;
    }
    return *text == '\0';
}

/* Whether quotes are all that it needs, in either format. */
static bool needs_no_escape(const char *text) {
    const char *at = text;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\' && *at != ';') {
        at++;
    }
    return *at == '\0' && strspn(text, "=+-@ ") == 0;
}

static void append_text(exporting *out, const char *text) {
    bool is_csv = out->request->format == TS_CSV;
    if (is_csv && is_bare_word(text)) {
        append(out, text);
    } else if (needs_no_escape(text)) {
        append(out, "\"");
        append(out, text);
        append(out, "\"");
    } else if (is_csv) {
        append_csv_text(out, text);
    } else {
        append(out, ts_quoted_text(out->arena, text));
    }
}

/* Starts a cell, and says whether its value is wanted. */
static bool start_cell(exporting *out, const char *name) {
    append(out, out->cells++ > 0 ? "," : "");
    if (out->heading || out->request->format == TS_JSON_LINES) {
        append_text(out, name);
        append(out, out->heading ? "" : ":");
    }
    return !out->heading;
}

/* A number or a truth value. NULL is no value. */
static void put_bare(exporting *out, const char *name, const char *value) {
    if (start_cell(out, name)) {
        append(out, value ? value : (out->request->format == TS_CSV ? "" : "null"));
    }
}

static void put_text(exporting *out, const char *name, const char *text) {
    if (!text) {
        put_bare(out, name, NULL);
    } else if (start_cell(out, name)) {
        append_text(out, text);
    }
}

/* A row has some thirty numbers, so none of them goes through printf's parser. */
static void put_integer(exporting *out, const char *name, int64_t value, bool present) {
    char text[24] = {0};
    char *start = text + sizeof text - 1;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0) {
        *--start = '-';
    }
    put_bare(out, name, present ? start : NULL);
}

/* With enough digits to read back exactly. */
#define FLOAT "%.9g"
#define DOUBLE "%.17g"

static void put_real(exporting *out, const char *name, double value, const char *format) {
    if (isfinite(value)) {
        char text[32];
        strfromd(text, sizeof text, format, value);
        put_bare(out, name, text);
    } else {
        bool is_shown = isinf(value) && out->request->format == TS_CSV;
        put_text(out, name, is_shown ? ts_show_real(value).text : NULL);
    }
}

/* As text, or a spreadsheet would round it. */
static void put_hash(exporting *out, const char *name, uint64_t hash) {
    char text[] = "0x0000000000000000";
    for (char *digit = text + sizeof text - 2; hash > 0; hash >>= 4) {
        *digit-- = "0123456789abcdef"[hash & 15];
    }
    put_text(out, name, text);
}

static void put_shape(exporting *out, const ts_suite_info *suite, const ts_record *record) {
    for (int i = 0; i < out->dims.count; i++) {
        const char *name = out->dims.items[i];
        int dim = ts_name_find(TS_WORD_NAMES(suite->dims), name + strlen("dim_"));
        int64_t length = dim < 0 ? TS_ABSENT : record->dims[dim];
        put_integer(out, name, length, length != TS_ABSENT);
    }
    for (int i = 0; i < out->options.count; i++) {
        const char *name = out->options.items[i];
        int option = ts_name_find(TS_WORD_NAMES(suite->options), name + strlen("option_"));
        double value = option < 0 ? NAN : record->options[option];
        if (option >= 0 && value >= 0 && value < suite->choices[option].count) {
            put_text(out, name, suite->choices[option].items[(int)value]);
        } else {
            put_bare(out, name, isfinite(value) ? ts_show_real(value).text : NULL);
        }
    }
    if (out->has_params) {
        put_text(out, "params",
                 suite->settings.count > 0 ? suite->settings.items[record->setting] : NULL);
    }
    put_integer(out, "input_elements", record->elements, true);
    if (out->has_quantisation) {
        put_real(out, "quantisation_error", record->quantisation_error, FLOAT);
    }
}

static void put_shape_again(exporting *out, const ts_suite_info *suite, const ts_record *record) {
    if (out->shape.size > 0) {
        ts_buffer_append(&out->text, out->shape.data, out->shape.size);
        return;
    }
    size_t start = out->text.size;
    put_shape(out, suite, record);
    ts_buffer_append(&out->shape, out->text.data + start, out->text.size - start);
}

static void put_metrics(exporting *out, const ts_result *result) {
    put_real(out, "score", result->score, FLOAT);
    put_real(out, "seconds", result->seconds, FLOAT);
    put_integer(out, "elements", result->metrics.elements, true);
    for (int i = 0; i < TS_COUNT(ts_metric_table); i++) {
        const ts_metric *metric = &ts_metric_table[i];
        const void *field = (const char *)&result->metrics + metric->offset;
        if (metric->dtype == TS_F32) {
            put_real(out, metric->name, *(const float *)field, FLOAT);
        } else if (metric->dtype == TS_F64) {
            put_real(out, metric->name, *(const double *)field, DOUBLE);
        } else {
            int64_t value = *(const int64_t *)field;
            bool is_absent = metric->absent == TS_ABSENT && value == TS_ABSENT;
            put_integer(out, metric->name, value,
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
        put_text(out, names->text, text);
        put_bare(out, names->pass, applied ? (outcome.pass ? "true" : "false") : NULL);
        put_integer(out, names->mismatches, outcome.mismatches, applied);
        put_real(out, names->max_diff, outcome.max_diff, DOUBLE);
    }
}

static void put_row(exporting *out, const ts_record *record, const ts_result *result,
                    const char *replay) {
    const ts_suite_info *suite = &out->manifest->suites[record->suite];
    const ts_origin *origin =
        out->heading ? &(ts_origin){0} : &out->manifest->origins[record->origin];
    bool is_json = out->request->format == TS_JSON_LINES;
    out->cells = 0;
    append(out, is_json ? "{" : "");
    put_text(out, "suite", suite->name);
    put_text(out, "op", suite->op);
    put_integer(out, "index", record->index, true);
    put_text(out, "dtype", ts_formats[record->dtype].name);
    put_text(out, "kernel", out->heading ? NULL : suite->kernels.items[result->kernel]);
    put_text(out, "output", out->heading ? NULL : suite->outputs.items[result->output]);
    put_text(out, "output_dtype", ts_formats[result->dtype].name);
    put_text(out, "verdict", ts_verdicts[result->verdict].name);
    put_text(out, "reason", result->reason ? ts_reasons[result->reason].name : NULL);
    put_shape_again(out, suite, record);
    put_metrics(out, result);
    put_rules(out, record->suite, result);
    put_integer(out, "flags", result->flags, true);
    put_hash(out, "input_hash", record->input_hash);
    put_hash(out, "output_hash", result->output_hash);
    put_text(out, "host", origin->host);
    put_text(out, "device", origin->device);
    put_text(out, "message", result->message);
    put_text(out, "replay", replay);
    append(out, is_json ? "}\n" : "\n");
}

static bool flush(exporting *out, ts_error *error) {
    bool taken = out->request->sink(out->request->context, ts_buffer_text(&out->text),
                                    out->text.size, error);
    ts_buffer_clear(&out->text);
    return taken;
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
    return out->text.size < PIECE_BYTES || flush(out, error);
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

/* Either format names the first columns of put_row in its first line. */
bool ts_is_export(const char *path, const char *start, size_t size) {
    (void)path;
    (void)size;
    const char *json_key = strstr(start, ",\"output_dtype\":");
    return ts_after(start, "suite,op,index,dtype,kernel,output,output_dtype,verdict,") ||
           (ts_after(start, "{\"suite\":") && json_key && json_key < strchrnul(start, '\n'));
}

bool ts_export(ts_run_file *run, const ts_export_request *request, ts_arena *arena, int64_t *rows,
               ts_error *error) {
    int64_t suites = run->manifest->suite_count;
    exporting out = {run->manifest,
                     request,
                     arena,
                     .dims.items = TS_TAKE(arena, const char *, TS_MAX_DIMS *suites),
                     .options.items = TS_TAKE(arena, const char *, TS_MAX_OPTIONS *suites),
                     .rule_texts = TS_ZEROS(arena, const char *, TS_MAX_RULES *suites)};
    for (int s = 0; s < suites; s++) {
        if (ts_run_file_selects(run, s)) {
            add_suite(&out, s);
        }
    }
    if (request->format == TS_CSV && suites > 0) {
        out.heading = true;
        put_row(&out, &(ts_record){0}, &(ts_result){0}, NULL);
        out.heading = false;
    }
    bool done = ts_run_file_walk(run, TS_ALL_PARTS, put_record, &out, error) && flush(&out, error);
    *rows = out.rows;
    ts_buffer_free(&out.shape);
    ts_buffer_free(&out.text);
    return done;
}
