/* Rows of named cells, as CSV or as JSON Lines. */
#ifndef TS_ANALYSIS_SUMMARY_TABLE_WRITER_H
#define TS_ANALYSIS_SUMMARY_TABLE_WRITER_H

#include "core/error.h"
#include "core/memory.h"

typedef enum ts_table_format {
    TS_CSV,
    TS_JSON_LINES
} ts_table_format;

/* Takes the text a piece at a time, so that memory stays flat. */
typedef bool (*ts_text_sink)(void *context, const char *text, size_t size, ts_error *error);

/* Set the first four fields, and zero the rest. Free `text` at the end. */
typedef struct ts_table_writer {
    ts_table_format format;
    ts_text_sink sink;
    void *context;
    ts_arena *arena;
    bool heading; /* the row in hand is CSV's first, of names */
    int cells;    /* so far in that row */
    ts_buffer text;
} ts_table_writer;

/* With enough digits to read back exactly. */
#define TS_FLOAT_DIGITS "%.9g"
#define TS_DOUBLE_DIGITS "%.17g"

void ts_start_row(ts_table_writer *out);
void ts_put_bare(ts_table_writer *out, const char *name, const char *value);
void ts_put_text(ts_table_writer *out, const char *name, const char *text);
void ts_put_integer(ts_table_writer *out, const char *name, int64_t value, bool present);
void ts_put_real(ts_table_writer *out, const char *name, double value, const char *format);
void ts_put_hash(ts_table_writer *out, const char *name, uint64_t hash);
void ts_end_row(ts_table_writer *out);

/* Gives the text to the sink, if there is a piece's worth or if no more will come. */
bool ts_table_flush(ts_table_writer *out, bool is_last, ts_error *error);

#endif
