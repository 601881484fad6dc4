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

/* The cursor is at `indent` already, and each further line starts there too. */
static void print_wrapped(ts_colour colour, int indent, const char *plain) {
    ts_colour_start(colour);
    int column = indent;
    for (const char *at = plain; *(at += strspn(at, " "));) {
        size_t size = strcspn(at, " ");
        if (column > indent && column + 1 + width_of(at, size) > LINE_WIDTH) {
            printf("\n%*s", indent, "");
            column = indent;
        }
        int gap = column > indent;
        printf("%*s%.*s", gap, "", (int)size, at);
        column += gap + width_of(at, size);
        at += size;
    }
    ts_colour_end(colour);
    putchar('\n');
}

static void print_paragraph(ts_colour colour, int indent, const char *format, va_list args) {
    ts_arena arena = {0};
    printf("%*s", indent, "");
    print_wrapped(colour, indent, plain_format(&arena, format, args));
    ts_arena_free(&arena);
}

void ts_print_paragraph(int indent, const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_paragraph(TS_PLAIN, indent, format, args);
    va_end(args);
}

void ts_print_coloured(ts_colour colour, int indent, const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_paragraph(colour, indent, format, args);
    va_end(args);
}

void ts_print_item(const char *format, ...) {
    ts_arena arena = {0};
    va_list args;
    va_start(args, format);
    fputs("  ", stdout);
    print_wrapped(TS_PLAIN, 4, plain_format(&arena, format, args));
    va_end(args);
    ts_arena_free(&arena);
}

static void print_text(ts_colour colour, const char *plain) {
    ts_colour_start(colour);
    fputs(plain, stdout);
    ts_colour_end(colour);
}

void ts_print_labelled(int indent, int width, const char *label, ts_colour colour,
                       const char *text) {
    ts_arena arena = {0};
    printf("%*s", indent, "");
    print_text(TS_FAINT, ts_arena_format(&arena, "%-*s", width, label));
    print_wrapped(colour, indent + width, ts_plain_text(&arena, text));
    ts_arena_free(&arena);
}

void ts_print_next_line(const char *command) {
    fputs("\nNext: ", stdout);
    ts_print_code(0, command);
}

void ts_print_code(int indent, const char *lines) {
    ts_arena arena = {0};
    while (lines && *lines) {
        size_t size = strcspn(lines, "\n");
        printf("%*s", indent, "");
        print_text(TS_CYAN, ts_plain_text(&arena, ts_arena_copy_text(&arena, lines, size)));
        putchar('\n');
        lines += size + (lines[size] == '\n');
    }
    ts_arena_free(&arena);
}

typedef struct cell {
    const char *text; /* NULL at the end of a row */
    ts_colour colour;
} cell;

void ts_table_cell(ts_table *table, const char *format, ...) {
    va_list args;
    va_start(args, format);
    *TS_PUSH(&table->cells, cell) = (cell){plain_format(table->arena, format, args)};
    va_end(args);
}

void ts_table_colour(ts_table *table, ts_colour colour) {
    TS_ITEMS(&table->cells, cell)[TS_LENGTH(&table->cells, cell) - 1].colour = colour;
}

void ts_table_end_row(ts_table *table) {
    *TS_PUSH(&table->cells, cell) = (cell){0};
}

void ts_table_heading(ts_table *table, const char *heading) {
    ts_table_cell(table, "%s", heading);
    ts_table_colour(table, TS_FAINT);
}

void ts_table_headings(ts_table *table, const char *headings) {
    for (const char *at = headings; *at;) {
        size_t size = strcspn(at, "|");
        ts_table_heading(table, ts_arena_copy_text(table->arena, at, size));
        at += size + (at[size] == '|');
    }
    ts_table_end_row(table);
}

void ts_table_print(ts_table *table, int indent) {
    const cell *cells = TS_ITEMS(&table->cells, cell);
    int64_t count = TS_LENGTH(&table->cells, cell);
    int widths[MOST_COLUMNS] = {0};
    for (int64_t i = 0, column = 0; i < count; column = cells[i++].text ? column + 1 : 0) {
        const char *text = cells[i].text;
        if (text && column < MOST_COLUMNS) {
            widths[column] = (int)ts_max(widths[column], width_of(text, strlen(text)));
        }
    }
    int gap = indent;
    for (int64_t i = 0, column = 0; i < count; column = cells[i++].text ? column + 1 : 0) {
        const char *text = cells[i].text;
        if (text) {
            printf("%*s", gap, "");
            print_text(cells[i].colour, text);
            gap = 2 + (column < MOST_COLUMNS ? widths[column] - width_of(text, strlen(text)) : 0);
        } else {
            putchar('\n');
            gap = indent;
        }
    }
    ts_buffer_free(&table->cells);
}
