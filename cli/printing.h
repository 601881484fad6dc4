/* Paragraphs, code and tables on stdout. Users' text in them cannot steer the terminal. */
#ifndef TS_CLI_PRINTING_H
#define TS_CLI_PRINTING_H

#include "core/memory.h"

/* Wrapped. */
void ts_print_paragraph(int indent, const char *format, ...) TS_PRINTF(2, 3);

/* Never wrapped, so that it can be pasted. NULL prints nothing. */
void ts_print_code(int indent, const char *lines);

/* Zero-initialise one with its arena. Rows may differ in length. */
typedef struct ts_table {
    ts_arena *arena;
    ts_buffer cells; /* of const char *, with NULL after each row */
} ts_table;

void ts_table_cell(ts_table *table, const char *format, ...) TS_PRINTF(2, 3);
void ts_table_end_row(ts_table *table);

/* A whole row of headings, separated by |. */
void ts_table_headings(ts_table *table, const char *headings);

/* Prints it in aligned columns, and empties it. */
void ts_table_print(ts_table *table, int indent);

#endif
