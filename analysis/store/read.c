/* The reader of store.h. It trusts nothing in the file: every count and row is checked. */
#include "analysis/store/layout.h"
#include "core/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_TEXT_BYTES = 256 << 20, /* of a manifest */
    MOST_MESSAGE_BYTES = 1 << 20
};

struct ts_store_reader {
    ts_h5_file file; /* its arena holds everything, this struct too */
    const char *path;
    ts_manifest manifest;
    ts_layout layout;
    int64_t *suite_cases;
    int64_t result_count;
};

static bool sound_so_far(const ts_store_reader *reader, ts_error *error) {
    return !reader->file.failure ||
           ts_fail(error, TS_BAD_INPUT,
                   "%s is damaged: %s is missing or wrong; copy it again, or sweep again",
                   reader->path, reader->file.failure);
}

static void require(ts_column *column, bool condition) {
    if (!condition) {
        ts_h5_fail(column->file, column->name);
    }
}

/* The library says only that it could not open a file, so the first bytes are looked at here. */
static bool check_signature(const char *path, ts_error *error) {
    static const char signature[8] = "\211HDF\r\n\032\n";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        return ts_fail_errno(error, TS_BAD_INPUT, "cannot read %s", path);
    }
    char start[64];
    ssize_t got = pread(fd, start, sizeof start, 0);
    int cause = errno;
    close(fd);
    if (got < 0) {
        errno = cause;
        return ts_fail_errno(error, TS_BAD_INPUT, "%s is not a run", path);
    }
    if (memcmp(start, signature, (size_t)ts_min(got, sizeof signature)) != 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s is not a run: it is no HDF5 file; make one with `tolsweep sweep CONFIG "
                       "-o run.h5`",
                       path);
    }
    return got == sizeof start ||
           ts_fail(error, TS_BAD_INPUT, "%s is %s; copy it again, or sweep again", path,
                   got == 0 ? "not a run: it is empty" : "cut short");
}

static herr_t note_truncation(unsigned depth, const H5E_error2_t *entry, void *truncated) {
    (void)depth;
    *(bool *)truncated |= entry->min_num == H5E_TRUNCATED;
    return 0;
}

static bool open_file(ts_store_reader *reader, ts_error *error) {
    hid_t access = ts_h5_start();
    reader->file.id = H5Fopen(reader->path, H5F_ACC_RDONLY, access);
    bool truncated = false;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note_truncation, &truncated);
    H5Pclose(access);
    return reader->file.id >= 0 ||
           ts_fail(error, TS_BAD_INPUT, "%s is %s; copy it again, or sweep again", reader->path,
                   truncated ? "cut short" : "damaged, or cut short");
}

static bool check_version(const ts_store_reader *reader, ts_error *error) {
    if (H5Aexists(reader->file.id, "format_version") == 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s is not a run: it is an HDF5 file, but has no format_version",
                       reader->path);
    }
    int64_t version = 0;
    hid_t attribute = H5Aopen(reader->file.id, "format_version", H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) != 1 ||
        H5Aread(attribute, H5T_NATIVE_INT64, &version) < 0) {
        version = 0;
    }
    H5Sclose(space);
    H5Aclose(attribute);
    return ts_format_check(version, error) || ts_fail_in(error, "%s", reader->path);
}

static void read_bytes(ts_column *column, int64_t first, int64_t count, char *bytes) {
    for (int64_t i = 0; i < count && !column->file->failure; i++) {
        bytes[i] = *(const char *)ts_column_at(column, first + i);
    }
}

static bool read_manifest(ts_store_reader *reader, ts_error *error) {
    ts_column *column = ts_column_new(&reader->file, "/manifest", TS_CELL_U8, 0, false);
    int64_t size = ts_column_length(column);
    require(column, size <= MOST_TEXT_BYTES);
    if (!sound_so_far(reader, error)) {
        return false;
    }
    char *text = TS_ZEROS(&reader->file.arena, char, size + 1);
    read_bytes(column, 0, size, text);
    return sound_so_far(reader, error) &&
           (ts_manifest_read(text, &reader->file.arena, &reader->manifest, error) ||
            ts_fail_in(error, "%s", reader->path));
}

/* Checks every column's length now, so that whether a file is refused does not depend on which
 * columns a command happens to read. */
static bool read_counts(ts_store_reader *reader, ts_error *error) {
    reader->layout = ts_layout_make(&reader->file, &reader->manifest);
    const ts_layout *layout = &reader->layout;
    int64_t case_count = ts_column_length(layout->suite);
    reader->result_count = ts_column_length(layout->result_case);
    for (int64_t i = 0; i < TS_LENGTH(&reader->file.columns, ts_column *); i++) {
        ts_column *column = TS_ITEMS(&reader->file.columns, ts_column *)[i];
        int64_t length = ts_column_length(column);
        require(column, strstr(column->name, "/cases/") != column->name || length == case_count);
        require(column, strstr(column->name, "/results/") != column->name ||
                            length == reader->result_count);
    }
    reader->suite_cases = TS_ZEROS(&reader->file.arena, int64_t, reader->manifest.suite_count);
    for (int s = 0; s < reader->manifest.suite_count && !reader->file.failure; s++) {
        reader->suite_cases[s] = *(const int64_t *)ts_column_at(layout->suite_cases, s);
        bool fits = reader->suite_cases[s] >= 0 && reader->suite_cases[s] <= case_count;
        require(layout->suite_cases, fits);
        case_count -= fits ? reader->suite_cases[s] : 0;
    }
    require(layout->suite_cases, case_count == 0);
    return sound_so_far(reader, error);
}

ts_store_reader *ts_store_open(const char *path, ts_error *error) {
    ts_arena first = {0};
    ts_store_reader *reader = TS_ZEROS(&first, ts_store_reader, 1);
    reader->file = (ts_h5_file){.id = H5I_INVALID_HID, .arena = first};
    reader->path = ts_arena_format(&reader->file.arena, "%s", path);
    if (check_signature(path, error) && open_file(reader, error) && check_version(reader, error) &&
        read_manifest(reader, error) && read_counts(reader, error)) {
        return reader;
    }
    ts_store_close(reader);
    return NULL;
}

const ts_manifest *ts_store_manifest(const ts_store_reader *reader) {
    return &reader->manifest;
}

int64_t ts_store_case_count(const ts_store_reader *reader, int suite) {
    return reader->suite_cases[suite];
}

void ts_store_close(ts_store_reader *reader) {
    if (!reader) {
        return;
    }
    ts_h5_close(&reader->file);
    ts_arena arena = reader->file.arena;
    ts_arena_free(&arena);
}

/* Where a walk has got to in each table. */
typedef struct walk {
    ts_store_reader *reader;
    unsigned parts;
    ts_fields case_fields, result_fields; /* those that were asked for */
    int64_t case_row, result_row, hull_row, message_row;
    ts_record record;
    ts_arena messages;
} walk;

static ts_fields fields_of_parts(ts_fields all, unsigned parts, ts_arena *arena) {
    ts_fields chosen = {.items = TS_TAKE(arena, ts_field, all.count)};
    for (int i = 0; i < all.count; i++) {
        if (all.items[i].part == 0 || (all.items[i].part & parts)) {
            chosen.items[chosen.count++] = all.items[i];
        }
    }
    return chosen;
}

static void read_fields(ts_fields fields, int64_t row, void *target) {
    for (int i = 0; i < fields.count; i++) {
        ts_column *column = fields.items[i].column;
        const uint8_t *cell = ts_column_at(column, row);
        if (column->cell == TS_CELL_FLAG) {
            *((bool *)target + fields.items[i].offset) = *cell == 1;
        } else {
            ts_cell_copy((char *)target + fields.items[i].offset, cell, column->width);
        }
    }
}

static void read_shape(walk *at, const ts_suite_info *suite) {
    ts_record *record = &at->record;
    const ts_suite_layout *own = &at->reader->layout.suites[record->suite];
    for (int i = 0; i < suite->dims.count; i++) {
        record->dims[i] = *(const int64_t *)ts_column_at(own->dims[i], at->case_row);
        require(own->dims[i], record->dims[i] >= TS_ABSENT);
    }
    for (int i = 0; i < suite->options.count; i++) {
        ts_words choices = suite->choices[i];
        record->options[i] =
            choices.count > 0
                ? ts_column_find(own->options[i], at->case_row, TS_WORD_NAMES(choices), 0)
                : *(const double *)ts_column_at(own->options[i], at->case_row);
    }
}

static void read_hull(walk *at, ts_hull *hull) {
    const ts_layout *layout = &at->reader->layout;
    int size = *(const uint8_t *)ts_column_at(layout->hull_size, at->result_row);
    require(layout->hull_size, size <= TS_HULL_SIZE);
    hull->size = size <= TS_HULL_SIZE ? size : 0;
    for (int i = 0; i < hull->size; i++, at->hull_row++) {
        ts_point *point = &hull->points[i];
        point->ref = *(const double *)ts_column_at(layout->hull_ref, at->hull_row);
        point->err = *(const double *)ts_column_at(layout->hull_err, at->hull_row);
        require(layout->hull_err, point->ref >= 0 && point->err >= 0);
    }
}

static const char *read_message(walk *at) {
    const ts_layout *layout = &at->reader->layout;
    int32_t size = *(const int32_t *)ts_column_at(layout->message_size, at->result_row);
    require(layout->message_size, size >= 0 && size <= MOST_MESSAGE_BYTES);
    if (size == 0 || at->reader->file.failure) {
        return NULL;
    }
    char *message = TS_ZEROS(&at->messages, char, size);
    read_bytes(layout->messages, at->message_row, size - 1, message);
    at->message_row += size;
    return message;
}

/* `result` still holds the last case's, which is the best guess at each name. */
static void read_result(walk *at, const ts_suite_info *suite, ts_result *result) {
    const ts_layout *layout = &at->reader->layout;
    int64_t row = at->result_row;
    result->kernel =
        ts_column_find(layout->kernel, row, TS_WORD_NAMES(suite->kernels), result->kernel);
    result->output =
        ts_column_find(layout->output, row, TS_WORD_NAMES(suite->outputs), result->output);
    result->verdict =
        ts_column_find(layout->verdict, row, TS_ALL_NAMES(ts_verdicts), (int)result->verdict);
    read_fields(at->result_fields, row, result);
    if (at->parts & (TS_PART_HULLS | TS_PART_BASELINES)) {
        result->dtype =
            ts_column_find(layout->dtype, row, TS_ALL_NAMES(ts_formats), (int)result->dtype);
    }
    if (at->parts & TS_PART_HULLS) {
        read_hull(at, &result->hull);
    }
    if (at->parts & TS_PART_JUDGEMENT) {
        result->reason =
            ts_column_find(layout->reason, row, TS_ALL_NAMES(ts_reasons), (int)result->reason);
        result->message = read_message(at);
    }
}

static bool comes_after(const ts_result *result, const ts_result *before) {
    return result->kernel > before->kernel ||
           (result->kernel == before->kernel && result->output > before->output);
}

static void read_results(walk *at, const ts_suite_info *suite) {
    const ts_layout *layout = &at->reader->layout;
    ts_record *record = &at->record;
    int most = suite->kernels.count * suite->outputs.count;
    ts_arena_clear(&at->messages);
    record->result_count = 0;
    while (at->result_row < at->reader->result_count && record->result_count < most &&
           *(const int64_t *)ts_column_at(layout->result_case, at->result_row) == at->case_row) {
        ts_result *result = &record->results[record->result_count++];
        read_result(at, suite, result);
        require(layout->kernel, record->result_count == 1 || comes_after(result, result - 1));
        at->result_row++;
    }
}

static void read_case(walk *at, const ts_suite_info *suite) {
    ts_store_reader *reader = at->reader;
    ts_record *record = &at->record;
    int64_t last_index = record->index;
    ts_column_find(reader->layout.suite, at->case_row, TS_NAMES(suite, 1), 0);
    record->dtype = ts_column_find(reader->layout.case_dtype, at->case_row,
                                   TS_ALL_NAMES(ts_formats), (int)record->dtype);
    read_fields(at->case_fields, at->case_row, record);
    if (record->index <= last_index) {
        ts_h5_fail(&reader->file, "/cases/index");
    }
    if (record->origin < 0 || record->origin >= reader->manifest.origin_count) {
        ts_h5_fail(&reader->file, "/cases/origin");
    }
    if (at->parts & TS_PART_SHAPES) {
        read_shape(at, suite);
    }
    read_results(at, suite);
    at->case_row++;
}

static bool walk_suite(walk *at, int s, ts_record_visitor visit, void *context, ts_error *error) {
    const ts_suite_info *suite = &at->reader->manifest.suites[s];
    ts_arena arena = {0};
    int most = suite->kernels.count * suite->outputs.count;
    at->record = (ts_record){.suite = s, .index = -1, .results = TS_ZEROS(&arena, ts_result, most)};
    bool fine = true;
    for (int64_t i = 0; fine && i < at->reader->suite_cases[s]; i++) {
        read_case(at, suite);
        fine = sound_so_far(at->reader, error) && visit(context, &at->record, error);
    }
    ts_arena_free(&arena);
    return fine;
}

bool ts_store_walk_parts(ts_store_reader *reader, unsigned parts, ts_record_visitor visit,
                         void *context, ts_error *error) {
    ts_arena arena = {0};
    walk at = {.reader = reader,
               .parts = parts,
               .case_fields = fields_of_parts(reader->layout.case_fields, parts, &arena),
               .result_fields = fields_of_parts(reader->layout.result_fields, parts, &arena)};
    bool fine = true;
    for (int s = 0; fine && s < reader->manifest.suite_count; s++) {
        fine = walk_suite(&at, s, visit, context, error);
    }
    ts_arena_free(&at.messages);
    ts_arena_free(&arena);
    if (!fine) {
        return false;
    }
    require(reader->layout.result_case, at.result_row == reader->result_count);
    return sound_so_far(reader, error);
}

bool ts_store_walk(ts_store_reader *reader, ts_record_visitor visit, void *context,
                   ts_error *error) {
    return ts_store_walk_parts(reader, TS_ALL_PARTS, visit, context, error);
}
