#include "analysis/export.h"

#include "analysis/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 16
};

typedef struct exporting {
    const ts_manifest *manifest;
    const ts_export_request *request;
    ts_arena *arena;
    ts_words dims, options; /* of all suites */
    int rule_count;
    bool has_params;
    bool heading; /* the row in hand is CSV's first, of names */
    int cells;    /* so far in that row */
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

static bool is_simple(const char *text) {
    static const char simple[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
    return text[strspn(text, simple)] == '\0';
}

static void append_text(exporting *out, const char *text) {
    if (out->request->format == TS_CSV) {
        is_simple(text) ? append(out, text) : append_csv_text(out, text);
    } else if (is_simple(text)) {
        append(out, "\"");
        append(out, text);
        append(out, "\"");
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

static void put_integer(exporting *out, const char *name, int64_t value, bool present) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    put_bare(out, name, present ? text : NULL);
}

/* With enough digits to read back exactly. */
static void put_real(exporting *out, const char *name, double value, int digits) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (isinf(value) && out->request->format == TS_CSV) {
        put_text(out, name, text);
    } else {
        put_bare(out, name, isfinite(value) ? text : NULL);
    }
}

/* As text, or a spreadsheet would round it. */
static void put_hash(exporting *out, const char *name, uint64_t hash) {
    char text[24];
    snprintf(text, sizeof text, "0x%016" PRIx64, hash);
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
}

static void put_metrics(exporting *out, const ts_result *result) {
    enum {
        FLOAT = 9,
        DOUBLE = 17
    };
    const ts_metrics *metrics = &result->metrics;
    bool measured = ts_verdict_is_measured(result->verdict);
    put_real(out, "score", result->score, FLOAT);
    put_real(out, "seconds", result->seconds, FLOAT);
    put_integer(out, "elements", metrics->elements, true);
    put_real(out, "max_abs_err", metrics->max_abs_err, DOUBLE);
    put_real(out, "max_rel_err", metrics->max_rel_err, FLOAT);
    put_real(out, "max_ulp_err", metrics->max_ulp_err, FLOAT);
    put_real(out, "rms_err", metrics->rms_err, DOUBLE);
    put_real(out, "rel_l2", metrics->rel_l2, FLOAT);
    put_real(out, "bias", metrics->bias, DOUBLE);
    put_real(out, "exact_share", metrics->exact_share, FLOAT);
    put_integer(out, "worst_index", metrics->worst_index, measured);
    put_integer(out, "nonfinite", metrics->nonfinite, measured);
    put_integer(out, "unmatched", metrics->unmatched, measured);
    put_real(out, "mean_ref", metrics->mean_ref, DOUBLE);
    put_real(out, "max_ref", metrics->max_ref, DOUBLE);
    put_real(out, "nmse", metrics->nmse, DOUBLE);
    put_real(out, "base_max_err", metrics->base_max_err, DOUBLE);
    put_real(out, "base_rms_err", metrics->base_rms_err, DOUBLE);
}

static void put_rules(exporting *out, const ts_suite_info *suite, const ts_result *result) {
    ts_arena *arena = out->arena;
    for (int i = 0; i < out->rule_count; i++) {
        bool listed = i < suite->rule_count;
        bool applied = listed && ts_result_is_compared(result);
        const ts_rule_outcome *outcome = &result->rules[i];
        put_text(out, ts_arena_format(arena, "rule%d", i),
                 listed ? ts_rule_show(&suite->rules[i], arena) : NULL);
        put_bare(out, ts_arena_format(arena, "rule%d_pass", i),
                 applied ? (outcome->pass ? "true" : "false") : NULL);
        put_integer(out, ts_arena_format(arena, "rule%d_mismatches", i),
                    applied ? outcome->mismatches : 0, applied);
        put_real(out, ts_arena_format(arena, "rule%d_max_diff", i),
                 applied ? outcome->max_diff : NAN, 17);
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
    put_shape(out, suite, record);
    if (out->has_params) {
        put_text(out, "params",
                 suite->settings.count > 0 ? suite->settings.items[record->setting] : NULL);
    }
    put_metrics(out, result);
    put_rules(out, suite, result);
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

bool ts_export(ts_run_file *run, const ts_export_request *request, ts_arena *arena,
               ts_error *error) {
    const ts_manifest *manifest = run->manifest;
    exporting out = {manifest, request, arena,
                     .dims.items = TS_TAKE(arena, const char *, manifest->suite_count *TS_MAX_DIMS),
                     .options.items =
                         TS_TAKE(arena, const char *, manifest->suite_count *TS_MAX_OPTIONS)};
    for (int s = 0; s < manifest->suite_count; s++) {
        if (ts_run_file_selects(run, s)) {
            add_columns(&out.dims, "dim_", manifest->suites[s].dims, arena);
            add_columns(&out.options, "option_", manifest->suites[s].options, arena);
            out.has_params |= manifest->suites[s].settings.count > 0;
            out.rule_count = (int)ts_max(out.rule_count, manifest->suites[s].rule_count);
        }
    }
    if (request->format == TS_CSV && manifest->suite_count > 0) {
        out.heading = true;
        put_row(&out, &(ts_record){0}, &(ts_result){0}, NULL);
        out.heading = false;
    }
    bool done = ts_run_file_walk(run, TS_ALL_PARTS, put_record, &out, error) && flush(&out, error);
    ts_buffer_free(&out.text);
    return done;
}
