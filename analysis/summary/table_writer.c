#include "analysis/summary/table_writer.h"

#include "analysis/summary/phrase.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 16
};

static void append(ts_table_writer *out, const char *text) {
    ts_buffer_append(&out->text, text, strlen(text));
}

/* A spreadsheet would run a cell that begins like a formula, even in quotes or after a semicolon
 * where that is its separator. An apostrophe makes it text. */
static void append_csv_text(ts_table_writer *out, const char *text) {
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

static void append_text(ts_table_writer *out, const char *text) {
    bool is_csv = out->format == TS_CSV;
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
static bool start_cell(ts_table_writer *out, const char *name) {
    append(out, out->cells++ > 0 ? "," : "");
    if (out->heading || out->format == TS_JSON_LINES) {
        append_text(out, name);
        append(out, out->heading ? "" : ":");
    }
    return !out->heading;
}

/* A number or a truth value. NULL is no value. */
void ts_put_bare(ts_table_writer *out, const char *name, const char *value) {
    if (start_cell(out, name)) {
        append(out, value ? value : (out->format == TS_CSV ? "" : "null"));
    }
}

void ts_put_text(ts_table_writer *out, const char *name, const char *text) {
    if (!text) {
        ts_put_bare(out, name, NULL);
    } else if (start_cell(out, name)) {
        append_text(out, text);
    }
}

/* A row has some thirty numbers, so none of them goes through printf's parser. */
void ts_put_integer(ts_table_writer *out, const char *name, int64_t value, bool present) {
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
    ts_put_bare(out, name, present ? start : NULL);
}

void ts_put_real(ts_table_writer *out, const char *name, double value, const char *format) {
    if (isfinite(value)) {
        char text[32];
        strfromd(text, sizeof text, format, value);
        ts_put_bare(out, name, text);
    } else {
        bool is_shown = isinf(value) && out->format == TS_CSV;
        ts_put_text(out, name, is_shown ? ts_show_real(value).text : NULL);
    }
}

/* As text, or a spreadsheet would round it. */
void ts_put_hash(ts_table_writer *out, const char *name, uint64_t hash) {
    char text[] = "0x0000000000000000";
    for (char *digit = text + sizeof text - 2; hash > 0; hash >>= 4) {
        *digit-- = "0123456789abcdef"[hash & 15];
    }
    ts_put_text(out, name, text);
}

void ts_start_row(ts_table_writer *out) {
    out->cells = 0;
    append(out, out->format == TS_JSON_LINES ? "{" : "");
}

void ts_end_row(ts_table_writer *out) {
    append(out, out->format == TS_JSON_LINES ? "}\n" : "\n");
}

bool ts_table_flush(ts_table_writer *out, bool is_last, ts_error *error) {
    if (!is_last && out->text.size < PIECE_BYTES) {
        return true;
    }
    bool taken = out->sink(out->context, ts_buffer_text(&out->text), out->text.size, error);
    ts_buffer_clear(&out->text);
    return taken;
}
