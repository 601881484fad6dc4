/* One dataset of run.h5, written or read through a buffer of one chunk, so that the rest of the
 * store deals in single cells. The first failure is kept in the file, and all later work on that
 * file does nothing: callers check once a record. */
#ifndef TS_ANALYSIS_STORE_COLUMN_H
#define TS_ANALYSIS_STORE_COLUMN_H

#include "core/text.h"

#include <hdf5.h>
#include <string.h>

typedef enum ts_cell {
    TS_CELL_FLAG,
    TS_CELL_U8,
    TS_CELL_I32,
    TS_CELL_I64,
    TS_CELL_U64,
    TS_CELL_F32,
    TS_CELL_F64,
    TS_CELL_TEXT /* UTF-8, padded with zeros to the column's width */
} ts_cell;

typedef struct ts_h5_file {
    hid_t id;
    ts_arena arena;
    ts_buffer columns; /* of ts_column *, to be closed */
    int block_count;
    const char *failure; /* the name of the first dataset that failed, or NULL */
    int cause;           /* errno at that moment */
} ts_h5_file;

typedef struct ts_column {
    ts_h5_file *file;
    const char *name; /* its whole path */
    ts_cell cell;
    size_t width;
    bool packed; /* compressed: for columns that repeat themselves */
    hid_t type, dataset;
    int64_t length;       /* rows in the file */
    char *block;          /* holds rows first .. first + count - 1 */
    int64_t first, count; /* a writer's block follows the file's rows */
    int64_t capacity;
    ts_names names; /* that a reader last looked a text up in */
    uint64_t *keys; /* their first eight bytes */
} ts_column;

/* Copies a number. Constant sizes spare a call of memcpy for each cell. */
static inline void ts_cell_copy(void *to, const void *from, size_t width) {
    if (width == 8) {
        memcpy(to, from, 8);
    } else if (width == 4) {
        memcpy(to, from, 4);
    } else {
        memcpy(to, from, 1);
    }
}

/* Sets the library up, and returns the access properties, which the caller closes. */
hid_t ts_h5_start(void);

void ts_h5_fail(ts_h5_file *file, const char *name);

/* Closes every column and the file. The arena stays. */
void ts_h5_close(ts_h5_file *file);

/* Touches no dataset yet. `width` matters only for text. The file owns the column. */
ts_column *ts_column_new(ts_h5_file *file, const char *name, ts_cell cell, size_t width,
                         bool packed);

/* Writes the buffered rows, and creates the dataset if that is still to do. */
void ts_column_flush(ts_column *column);

void ts_column_make_room(ts_column *column);

/* The place of one more row, for the caller to fill. */
static inline void *ts_column_push(ts_column *column) {
    if (column->count == column->capacity) {
        ts_column_make_room(column);
    }
    return column->block + (size_t)column->count++ * column->width;
}

void ts_column_push_text(ts_column *column, const char *text);

/* The number of rows in an existing dataset. */
int64_t ts_column_length(ts_column *column);

void ts_column_load(ts_column *column, int64_t row);

/* A row's cell, valid until the next call. After a failure it is all zeros. */
static inline const void *ts_column_at(ts_column *column, int64_t row) {
    if ((uint64_t)(row - column->first) >= (uint64_t)column->count) {
        ts_column_load(column, row);
    }
    return column->block + (size_t)(row - column->first) * column->width;
}

void ts_column_read_bytes(ts_column *column, int64_t first, int64_t count, char *bytes);

/* Counts the column as damaged unless the condition holds. */
static inline void ts_column_require(ts_column *column, bool condition) {
    if (!condition) {
        ts_h5_fail(column->file, column->name);
    }
}

/* Which of the names a text cell holds, trying `guess` first. Any other text is a failure, and
 * gives 0. */
int ts_column_find(ts_column *column, int64_t row, const ts_names *names, int guess);

#endif
