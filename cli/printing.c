#include "cli/printing.h"

#include "analysis/summary/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_WIDTH = 100,
    MOST_COLUMNS = 32
};

/* In characters, not bytes. */
static int width_of(const char *text, size_t size) {
    int width = 0;
    for (size_t i = 0; i < size; i++) {
        width += (text[i] & 0xc0) != 0x80;
    }
    return width;
}

static const char *plain_format(ts_arena *arena, const char *format, va_list args) {
    char *text = NULL;
    const char *plain = vasprintf(&text, format, args) < 0 ? NULL : ts_plain_text(arena, text);
    if (plain) {
        free(text);
    }
    return plain ? plain : "";
}

void ts_print_paragraph(int indent, const char *format, ...) {
    ts_arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *at = plain_format(&arena, format, args);
    va_end(args);
    for (int column = 0; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (column > 0 && column + 1 + width_of(at, size) > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column > 0 ? 1 : indent;
        printf("%*s%.*s", gap, "", (int)size, at);
        column += gap + width_of(at, size);
        at += size;
    }
    putchar('\n');
    ts_arena_free(&arena);
}

void ts_print_code(int indent, const char *lines) {
    ts_arena arena = {0};
    while (lines && *lines) {
        size_t size = strcspn(lines, "\n");
        printf("%*s%s\n", indent, "",
               ts_plain_text(&arena, ts_arena_copy_text(&arena, lines, size)));
        lines += size + (lines[size] == '\n');
    }
    ts_arena_free(&arena);
}

void ts_table_cell(ts_table *table, const char *format, ...) {
    va_list args;
    va_start(args, format);
    *TS_PUSH(&table->cells, const char *) = plain_format(table->arena, format, args);
    va_end(args);
}

void ts_table_end_row(ts_table *table) {
    *TS_PUSH(&table->cells, const char *) = NULL;
}

void ts_table_headings(ts_table *table, const char *headings) {
    for (const char *at = headings; *at;) {
        size_t size = strcspn(at, "|");
        ts_table_cell(table, "%.*s", (int)size, at);
        at += size + (at[size] == '|');
    }
    ts_table_end_row(table);
}

void ts_table_print(ts_table *table, int indent) {
    const char **cells = TS_ITEMS(&table->cells, const char *);
    int64_t count = TS_LENGTH(&table->cells, const char *);
    int widths[MOST_COLUMNS] = {0};
    for (int64_t i = 0, column = 0; i < count; column = cells[i++] ? column + 1 : 0) {
        if (cells[i] && column < MOST_COLUMNS) {
            widths[column] = (int)ts_max(widths[column], width_of(cells[i], strlen(cells[i])));
        }
    }
    int gap = indent;
    for (int64_t i = 0, column = 0; i < count; column = cells[i++] ? column + 1 : 0) {
        if (cells[i]) {
            printf("%*s%s", gap, "", cells[i]);
            gap = 2 + (column < MOST_COLUMNS ? widths[column] - width_of(cells[i], strlen(cells[i]))
                                             : 0);
        } else {
            putchar('\n');
            gap = indent;
        }
    }
    ts_buffer_free(&table->cells);
}
