/* Paragraphs, code and tables on stdout. Users' text in them cannot steer the terminal. */
#ifndef TS_CLI_PRINTING_H
#define TS_CLI_PRINTING_H

#include "cli/colour.h"
#include "core/memory.h"

/* Wrapped. */
void ts_print_paragraph(int indent, const char *format, ...) TS_PRINTF(2, 3);
void ts_print_coloured(ts_colour colour, int indent, const char *format, ...) TS_PRINTF(3, 4);

/* One of a list. Its further lines are indented more, so that they do not look like items. */
void ts_print_item(const char *format, ...) TS_PRINTF(1, 2);

/* A label in a column of this width, and a text that wraps beside it. */
void ts_print_labelled(int indent, int width, const char *label, ts_colour colour,
                       const char *text);

/* "Next: COMMAND", after an empty line. */
void ts_print_next_line(const char *command);

/* Never wrapped, so that it can be pasted. NULL prints nothing. */
void ts_print_code(int indent, const char *lines);

/* Zero-initialise one with its arena. Rows may differ in length. */
typedef struct ts_table {
    ts_arena *arena;
    ts_buffer cells; /* with an empty one after each row */
} ts_table;

void ts_table_cell(ts_table *table, const char *format, ...) TS_PRINTF(2, 3);
void ts_table_colour(ts_table *table, ts_colour colour); /* of the last cell */
void ts_table_end_row(ts_table *table);

void ts_table_heading(ts_table *table, const char *heading);

/* Headings, separated by |, which end their row. */
void ts_table_headings(ts_table *table, const char *headings);

/* Prints it in aligned columns, and empties it. */
void ts_table_print(ts_table *table, int indent);

#endif
