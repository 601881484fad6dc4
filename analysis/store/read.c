/* Opens a run for store.h. It trusts nothing in the file: every count and row is checked. */
#include "analysis/store/reader.h"
#include "core/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_TEXT_BYTES = 256 << 20 /* of a manifest */
};

bool ts_store_is_sound(const ts_store_reader *reader, ts_error *error) {
    return !reader->file.failure ||
           ts_fail(error, TS_BAD_INPUT,
                   "%s is damaged: %s is missing or wrong; copy it again, or sweep again",
                   reader->path, reader->file.failure);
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

static bool read_manifest(ts_store_reader *reader, ts_error *error) {
    ts_column *column = ts_column_new(&reader->file, "/manifest", TS_CELL_U8, 0, false);
    int64_t size = ts_column_length(column);
    ts_column_require(column, size <= MOST_TEXT_BYTES);
    if (!ts_store_is_sound(reader, error)) {
        return false;
    }
    char *text = TS_ZEROS(&reader->file.arena, char, size + 1);
    ts_column_read_bytes(column, 0, size, text);
    return ts_store_is_sound(reader, error) &&
           (ts_manifest_read(text, &reader->file.arena, &reader->manifest, error) ||
            ts_fail_in(error, "%s", reader->path));
}

/* Checks every column's length now, so that whether a file is refused does not depend on which
 * columns a command happens to read. */
static bool read_counts(ts_store_reader *reader, ts_error *error) {
    reader->layout = ts_store_lay_out(&reader->file, &reader->manifest);
    const ts_store_layout *layout = &reader->layout;
    int64_t case_count = ts_column_length(layout->suite);
    reader->result_count = ts_column_length(layout->result_case);
    for (int64_t i = 0; i < TS_LENGTH(&reader->file.columns, ts_column *); i++) {
        ts_column *column = TS_ITEMS(&reader->file.columns, ts_column *)[i];
        int64_t length = ts_column_length(column);
        ts_column_require(column,
                          strstr(column->name, "/cases/") != column->name || length == case_count);
        ts_column_require(column, strstr(column->name, "/results/") != column->name ||
                                      length == reader->result_count);
    }
    reader->suite_cases = TS_ZEROS(&reader->file.arena, int64_t, reader->manifest.suite_count);
    for (int s = 0; s < reader->manifest.suite_count && !reader->file.failure; s++) {
        reader->suite_cases[s] = *(const int64_t *)ts_column_at(layout->suite_cases, s);
        bool fits = reader->suite_cases[s] >= 0 && reader->suite_cases[s] <= case_count;
        ts_column_require(layout->suite_cases, fits);
        case_count -= fits ? reader->suite_cases[s] : 0;
    }
    ts_column_require(layout->suite_cases, case_count == 0);
    return ts_store_is_sound(reader, error);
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
