#include "analysis/store/trailer.h"

#include "analysis/store/record.h"
#include "core/text.h"

#include <string.h>

/* It tells a trailer from anything else that a later release may put there. */
static const char mark[] = "metrics:";

/* Moves past a record's format 1 bytes, and gives its number of results, or else -1. */
static int pass_record(const char **at, const char *end, const ts_suite_info *suite,
                       ts_arena *arena) {
    ts_mark start = ts_arena_mark(arena);
    ts_record record;
    bool is_read = ts_record_unpack_format_1(at, end, suite, arena, &record);
    ts_arena_rewind(arena, start);
    return is_read ? record.result_count : -1;
}

bool ts_trailer_gather(const char *at, const char *end, int64_t count, const ts_suite_info *suite,
                       ts_buffer *stored) {
    ts_buffer trailer = {0};
    for (int m = 0; m < ts_added_metrics.count; m++) {
        ts_buffer_print(&trailer, "%s%s", m == 0 ? mark : " ", ts_added_metrics.items[m].name);
    }
    ts_buffer_append(&trailer, "", 1);
    ts_arena arena = {0};
    for (; count > 0; count--) {
        const char *start = at;
        int64_t bytes =
            (int64_t)pass_record(&at, end, suite, &arena) * ts_added_metrics.count * TS_CELL_BYTES;
        if (bytes < 0 || bytes > end - at) {
            break;
        }
        ts_buffer_append(stored, start, (size_t)(at - start));
        ts_buffer_append(&trailer, at, (size_t)bytes);
        at += bytes;
    }
    ts_buffer_append(stored, trailer.data, trailer.size);
    ts_buffer_free(&trailer);
    ts_arena_free(&arena);
    return count == 0;
}

typedef struct cells {
    const char *row; /* of the next result */
    int row_length;
    int *places; /* in a row, of each of our added metrics; -1 where the batch lacks it */
} cells;

static cells find_cells(const char *at, const char *end, int64_t count, const ts_suite_info *suite,
                        ts_arena *arena) {
    int64_t rows = 0;
    for (int results; count > 0 && (results = pass_record(&at, end, suite, arena)) >= 0; count--) {
        rows += results;
    }
    const char *zero = count == 0 ? memchr(at, 0, (size_t)(end - at)) : NULL;
    const char *list = zero ? ts_after(at, mark) : NULL;
    ts_names names = ts_names_split(list ? list : "", arena);
    bool is_whole = list && rows * names.count * TS_CELL_BYTES < end - zero;
    cells found = {is_whole ? zero + 1 : end, is_whole ? names.count : 0,
                   TS_TAKE(arena, int, ts_added_metrics.count)};
    for (int m = 0; m < ts_added_metrics.count; m++) {
        found.places[m] = is_whole ? ts_name_find(names, ts_added_metrics.items[m].name) : -1;
    }
    return found;
}

static void take_row(cells *from, ts_buffer *records) {
    for (int m = 0; m < ts_added_metrics.count; m++) {
        if (from->places[m] >= 0) {
            ts_buffer_append(records, from->row + (size_t)from->places[m] * TS_CELL_BYTES,
                             TS_CELL_BYTES);
        } else {
            ts_result lacking;
            ts_metric_clear(&ts_added_metrics.items[m], &lacking.metrics);
            ts_record_pack_cell(&ts_added_metrics.items[m], &lacking, records);
        }
    }
    from->row += (size_t)from->row_length * TS_CELL_BYTES;
}

ts_buffer ts_trailer_scatter(const char *at, const char *end, int64_t count,
                             const ts_suite_info *suite) {
    ts_arena arena = {0};
    ts_buffer records = {0};
    cells from = find_cells(at, end, count, suite, &arena);
    for (int results = 0; count > 0 && results >= 0; count--) {
        const char *start = at;
        results = pass_record(&at, end, suite, &arena);
        ts_buffer_append(&records, start, results < 0 ? 0 : (size_t)(at - start));
        for (int i = 0; i < results; i++) {
            take_row(&from, &records);
        }
    }
    ts_arena_free(&arena);
    return records;
}
