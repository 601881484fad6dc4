/* Turns the columns of store.h back into records. Every count and row is checked. */
#include "analysis/store/reader.h"

#include <math.h>

enum {
    MOST_MESSAGE_BYTES = 1 << 20
};

/* Where one result's share of the hulls or the messages starts. */
typedef struct ragged_place {
    int64_t row, start;
} ragged_place;

typedef struct chosen_fields {
    unsigned parts;
    ts_fields of_case, of_result;
} chosen_fields;

typedef struct ts_store_cursor {
    const ts_store_layout *layout;
    const ts_suite_info *suite;
    int64_t case_row, result_row; /* of the record in hand, and of its first result */
    ts_record record;
    unsigned loaded; /* its parts */
    chosen_fields usual, extra;
    ragged_place hull, message;
    ts_arena messages;
} cursor;

static const ts_names verdict_names = {ts_verdicts, sizeof(ts_term), TS_VERDICT_COUNT};
static const ts_names reason_names = {ts_reasons, sizeof(ts_term), TS_REASON_COUNT};
static const ts_names dtype_names = {ts_formats, sizeof(ts_format), TS_DTYPE_COUNT};

static void keep_fields(ts_fields all, unsigned parts, ts_fields *kept) {
    kept->count = 0;
    for (int i = 0; i < all.count; i++) {
        if (all.items[i].part == 0 || (all.items[i].part & parts)) {
            kept->items[kept->count++] = all.items[i];
        }
    }
}

static void choose_fields(const ts_store_layout *layout, unsigned parts, chosen_fields *chosen) {
    chosen->parts = parts;
    keep_fields(layout->case_fields, parts, &chosen->of_case);
    keep_fields(layout->result_fields, parts, &chosen->of_result);
}

static chosen_fields room_for_fields(const ts_store_layout *layout, ts_arena *arena) {
    return (chosen_fields){.of_case.items = TS_TAKE(arena, ts_field, layout->case_fields.count),
                           .of_result.items =
                               TS_TAKE(arena, ts_field, layout->result_fields.count)};
}

/* Into `count` structs that lie `size` bytes apart. */
static void read_fields(ts_fields fields, int64_t first_row, int count, void *structs,
                        size_t size) {
    for (int f = 0; f < fields.count; f++) {
        ts_column *column = fields.items[f].column;
        char *target = (char *)structs + fields.items[f].offset;
        for (int i = 0; i < count; i++, target += size) {
            const uint8_t *cell = ts_column_at(column, first_row + i);
            if (column->cell == TS_CELL_FLAG) {
                *(bool *)target = *cell == 1;
            } else {
                ts_cell_copy(target, cell, column->width);
            }
        }
    }
}

static void read_shape(cursor *at) {
    ts_record *record = &at->record;
    const ts_suite_layout *own = &at->layout->suites[record->suite];
    for (int i = 0; i < at->suite->dims.count; i++) {
        record->dims[i] = *(const int64_t *)ts_column_at(own->dims[i], at->case_row);
        ts_column_require(own->dims[i], record->dims[i] >= TS_ABSENT);
    }
    for (int i = 0; i < at->suite->options.count; i++) {
        ts_words choices = at->suite->choices[i];
        record->options[i] =
            choices.count > 0
                ? ts_column_find(own->options[i], at->case_row, &TS_WORD_NAMES(choices), 0)
                : *(const double *)ts_column_at(own->options[i], at->case_row);
    }
}

static int size_at(ts_column *sizes, int64_t row, int most) {
    const void *cell = ts_column_at(sizes, row);
    int size = sizes->cell == TS_CELL_U8 ? *(const uint8_t *)cell : *(const int32_t *)cell;
    ts_column_require(sizes, size >= 0 && size <= most);
    return sizes->file->failure ? 0 : size;
}

/* Moves the place past a result's share, and gives that share's size. */
static int pass_share(ragged_place *place, ts_column *sizes, int64_t row, int most) {
    int size = 0;
    for (; place->row <= row; place->row++) {
        size = size_at(sizes, place->row, most);
        place->start += size;
    }
    return size;
}

static void read_hull(cursor *at, int64_t row, ts_hull *hull) {
    const ts_store_layout *layout = at->layout;
    hull->size = pass_share(&at->hull, layout->hull_size, row, TS_HULL_SIZE);
    int64_t first = at->hull.start - hull->size;
    for (int i = 0; i < hull->size; i++) {
        ts_point point = {*(const double *)ts_column_at(layout->hull_ref, first + i),
                          *(const double *)ts_column_at(layout->hull_err, first + i)};
        ts_column_require(layout->hull_err, point.ref >= 0 && point.err >= 0);
        hull->points[i] = point;
    }
}

static const char *read_message(cursor *at, int64_t row) {
    int size = pass_share(&at->message, at->layout->message_size, row, MOST_MESSAGE_BYTES);
    if (size == 0) {
        return NULL;
    }
    char *message = TS_ZEROS(&at->messages, char, size);
    ts_column_read_bytes(at->layout->messages, at->message.start - size, size - 1, message);
    return message;
}

static void read_parts(cursor *at, const chosen_fields *chosen) {
    const ts_store_layout *layout = at->layout;
    ts_record *record = &at->record;
    unsigned parts = chosen->parts;
    at->loaded |= parts;
    read_fields(chosen->of_case, at->case_row, 1, record, 0);
    read_fields(chosen->of_result, at->result_row, record->result_count, record->results,
                sizeof(ts_result));
    if (parts & TS_PART_SHAPES) {
        read_shape(at);
    }
    if (parts & TS_PART_THE_REST) {
        ts_column_find(layout->suite, at->case_row, &TS_NAMES(at->suite, 1), 0);
    }
    for (int i = 0; i < record->result_count; i++) {
        ts_result *result = &record->results[i];
        int64_t row = at->result_row + i;
        if (parts & TS_PART_HULLS) {
            read_hull(at, row, &result->hull);
        }
        if (parts & TS_PART_JUDGEMENT) {
            result->reason = ts_column_find(layout->reason, row, &reason_names, 0);
            result->message = read_message(at, row);
        }
    }
}

void ts_store_fill(ts_store_reader *reader, unsigned parts) {
    cursor *at = reader->cursor;
    parts &= ~at->loaded;
    if (parts == 0) {
        return;
    }
    if (parts != at->extra.parts) {
        choose_fields(at->layout, parts, &at->extra);
    }
    read_parts(at, &at->extra);
}

static bool comes_after(const ts_result *result, const ts_result *before) {
    return result->kernel > before->kernel ||
           (result->kernel == before->kernel && result->output > before->output);
}

/* Each result still holds the last case's names, which are the best guess at this one's. But trials
 * differ in which of their many assertions they reach, so there the search goes on from the last.
 */
static void read_names(cursor *at, int64_t result_count) {
    const ts_store_layout *layout = at->layout;
    ts_record *record = &at->record;
    ts_names kernels = TS_WORD_NAMES(at->suite->kernels);
    ts_names outputs = TS_WORD_NAMES(at->suite->outputs);
    int64_t end = ts_min(result_count, at->result_row + (int64_t)kernels.count * outputs.count);
    record->dtype = ts_column_find(layout->case_dtype, at->case_row, &dtype_names, 0);
    record->result_count = 0;
    for (int64_t row = at->result_row;
         row < end && *(const int64_t *)ts_column_at(layout->result_case, row) == at->case_row;
         row++) {
        ts_result *result = &record->results[record->result_count++];
        bool goes_on = at->suite->is_pytest && row > at->result_row;
        result->kernel = ts_column_find(layout->kernel, row, &kernels,
                                        goes_on ? result[-1].kernel + 1 : result->kernel);
        result->output = ts_column_find(layout->output, row, &outputs, result->output);
        result->dtype = ts_column_find(layout->dtype, row, &dtype_names, (int)record->dtype);
        result->verdict =
            ts_column_find(layout->verdict, row, &verdict_names, (int)result->verdict);
        result->message = NULL;
        ts_column_require(layout->kernel, row == at->result_row || comes_after(result, result - 1));
    }
}

static void read_case(ts_store_reader *reader, cursor *at) {
    const ts_record *record = &at->record;
    int64_t last_index = record->index;
    at->loaded = 0;
    ts_arena_clear(&at->messages);
    read_names(at, reader->result_count);
    read_parts(at, &at->usual);
    if (record->index <= last_index) {
        ts_h5_fail(&reader->file, "/cases/index");
    }
    if (record->origin < 0 || record->origin >= reader->manifest.origin_count) {
        ts_h5_fail(&reader->file, "/cases/origin");
    }
    if (record->setting < 0 || record->setting >= ts_max(at->suite->settings.count, 1)) {
        ts_h5_fail(&reader->file, "/cases/setting");
    }
}

static bool walk_suite(ts_store_reader *reader, int s, ts_record_visitor visit, void *context,
                       ts_error *error) {
    cursor *at = reader->cursor;
    at->suite = &reader->manifest.suites[s];
    ts_arena arena = {0};
    int most = at->suite->kernels.count * at->suite->outputs.count;
    at->record = (ts_record){.suite = s, .index = -1, .results = TS_ZEROS(&arena, ts_result, most)};
    at->record.quantisation_error = NAN;
    /* Reading never touches the field of a metric that the run lacks. */
    for (int i = 0; i < most; i++) {
        for (int m = 0; m < ts_added_metrics.count; m++) {
            ts_metric_clear(&ts_added_metrics.items[m], &at->record.results[i].metrics);
        }
    }
    bool fine = true;
    for (int64_t i = 0; fine && i < reader->suite_cases[s]; i++) {
        read_case(reader, at);
        fine = ts_store_is_sound(reader, error) && visit(context, &at->record, error);
        at->case_row++;
        at->result_row += at->record.result_count;
    }
    ts_arena_free(&arena);
    return fine;
}

bool ts_store_walk_parts(ts_store_reader *reader, unsigned parts, ts_record_visitor visit,
                         void *context, ts_error *error) {
    ts_arena arena = {0};
    cursor at = {.layout = &reader->layout,
                 .usual = room_for_fields(&reader->layout, &arena),
                 .extra = room_for_fields(&reader->layout, &arena)};
    choose_fields(at.layout, parts, &at.usual);
    reader->cursor = &at;
    bool fine = true;
    for (int s = 0; fine && s < reader->manifest.suite_count; s++) {
        fine = walk_suite(reader, s, visit, context, error);
    }
    reader->cursor = NULL;
    ts_arena_free(&at.messages);
    ts_arena_free(&arena);
    if (!fine) {
        return false;
    }
    ts_column_require(reader->layout.result_case, at.result_row == reader->result_count);
    return ts_store_is_sound(reader, error);
}

bool ts_store_walk(ts_store_reader *reader, ts_record_visitor visit, void *context,
                   ts_error *error) {
    return ts_store_walk_parts(reader, TS_ALL_PARTS, visit, context, error);
}
