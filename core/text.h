/* Reading and writing the small pieces of text that users see: names, numbers and durations. */
#ifndef TS_CORE_TEXT_H
#define TS_CORE_TEXT_H

#include "core/error.h"
#include "core/memory.h"

/* The rest of a text that begins with `prefix`, or else NULL. */
const char *ts_after(const char *text, const char *prefix);

/* The names in a table whose rows each begin with a `const char *`. A NULL name ends it early. */
typedef struct ts_names {
    const void *rows;
    size_t row_size;
    int count;
} ts_names;

#define TS_NAMES(table, count) ((ts_names){(table), sizeof((table)[0]), (count)})
#define TS_ALL_NAMES(array) TS_NAMES(array, TS_COUNT(array))

const char *ts_name_at(ts_names names, int index);

/* The name's row, or -1. */
int ts_name_find(ts_names names, const char *name);

/* The names in a list that has commas or spaces between them, copied into the arena. */
ts_names ts_names_split(const char *list, ts_arena *arena);

/* The known name that this one is most likely a slip for, or NULL. */
const char *ts_name_nearest(ts_names names, const char *name);

/* Describes `unknown WHAT "name"`, with the nearest known name, or else all of them. */
void ts_error_set_unknown(ts_error *error, const char *what, const char *name, ts_names names);
#define ts_fail_unknown(...) (ts_error_set_unknown(__VA_ARGS__), false)

/* Finds a name, ignoring case, or fails as ts_fail_unknown does. */
bool ts_parse_name(const char *what, const char *name, ts_names names, int *index, ts_error *error);

/* 1.5, 1e-5, 1_000, 0x1p-23, inf and nan, in C's or YAML's spelling. */
bool ts_parse_real(const char *text, double *value, ts_error *error);

/* A whole number in low..high. 1e6 and 1_000_000 are whole. */
bool ts_parse_integer(const char *text, int64_t low, int64_t high, int64_t *value, ts_error *error);

/* Any 64-bit unsigned number. */
bool ts_parse_seed(const char *text, uint64_t *seed, ts_error *error);

/* true, false, yes, no, on, off, 1 and 0, in any case. */
bool ts_parse_flag(const char *text, bool *value, ts_error *error);

/* A positive time: 90, 250ms, 0.5s, 10m, 2h, 1d or 1h30m. */
bool ts_parse_duration(const char *text, double *seconds, ts_error *error);

/* A positive size: 4096, 500MB or 2GiB. */
bool ts_parse_bytes(const char *text, int64_t *bytes, ts_error *error);

/* Returned by value, so that several fit in one printf: printf("%s", ts_show_real(x).text). */
typedef struct ts_shown {
    char text[40];
} ts_shown;

ts_shown ts_show_real(double value);       /* the shortest text that reads back exactly */
ts_shown ts_show_count(int64_t count);     /* 1,234,567 */
ts_shown ts_show_duration(double seconds); /* 3.2 us, 1.5 s, 2 h 05 min */
ts_shown ts_show_bytes(double bytes);      /* 1.5 GiB */
ts_shown ts_show_counted(int64_t count, const char *noun); /* 1 case, 1,200 cases */

/* The text as one word for a POSIX shell, quoted only if it needs to be. */
const char *ts_shell_word(ts_arena *arena, const char *text);

/* A copy that is valid UTF-8, with U+FFFD for each bad byte, as JSON and HDF5 need. */
const char *ts_valid_utf8(ts_arena *arena, const char *text);

#endif
