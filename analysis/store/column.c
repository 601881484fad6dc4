#include "analysis/store/column.h"

#include <errno.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    STAGGER_BYTES = 5 * 64,
    CHUNK_ROWS = 16384,        /* fewer would let the library's cost for each chunk show */
    MOST_CHUNK_BYTES = 1 << 20 /* for very wide text */
};

hid_t ts_h5_start(void) {
    /* HDF5 1.10's exit handler crashes on a file that met a full disk. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* Locks fail on NFS and Cray file systems, and a file is never changed in place. */
    H5Pset_file_locking(access, false, true);
    /* Whole chunks go in and out, so a cache would only add a copy. */
    H5Pset_cache(access, 0, 0, 0, 1.0);
    return access;
}

void ts_h5_fail(ts_h5_file *file, const char *name) {
    if (!file->failure) {
        file->failure = name;
        file->cause = errno;
    }
}

void ts_h5_close(ts_h5_file *file) {
    for (int64_t i = 0; i < TS_LENGTH(&file->columns, ts_column *); i++) {
        ts_column *column = TS_ITEMS(&file->columns, ts_column *)[i];
        if (column->dataset >= 0 && H5Dclose(column->dataset) < 0) {
            ts_h5_fail(file, column->name);
        }
        H5Tclose(column->type);
    }
    ts_buffer_free(&file->columns);
    if (file->id >= 0 && H5Fclose(file->id) < 0) {
        ts_h5_fail(file, "/");
    }
    file->id = H5I_INVALID_HID;
}

/* The enumeration that h5py shows as bool. */
static hid_t flag_type(void) {
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static hid_t text_type(size_t width) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, width ? width : 1);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static hid_t type_of(ts_cell cell, size_t width) {
    const hid_t numbers[] = {[TS_CELL_U8] = H5T_NATIVE_UINT8,  [TS_CELL_I32] = H5T_NATIVE_INT32,
                             [TS_CELL_I64] = H5T_NATIVE_INT64, [TS_CELL_U64] = H5T_NATIVE_UINT64,
                             [TS_CELL_F32] = H5T_NATIVE_FLOAT, [TS_CELL_F64] = H5T_NATIVE_DOUBLE};
    if (cell == TS_CELL_FLAG) {
        return flag_type();
    }
    return cell == TS_CELL_TEXT ? text_type(width) : H5Tcopy(numbers[cell]);
}

ts_column *ts_column_new(ts_h5_file *file, const char *name, ts_cell cell, size_t width,
                         bool packed) {
    ts_column *column = TS_TAKE(&file->arena, ts_column, 1);
    *column = (ts_column){.file = file,
                          .name = name,
                          .cell = cell,
                          .packed = packed,
                          .type = type_of(cell, width),
                          .dataset = H5I_INVALID_HID};
    column->width = H5Tget_size(column->type);
    *TS_PUSH(&file->columns, ts_column *) = column;
    return column;
}

static void take_block(ts_column *column) {
    column->capacity = ts_max(1, ts_min(CHUNK_ROWS, MOST_CHUNK_BYTES / (int64_t)column->width));
    /* Blocks that all began at the same place in a page would fight over a few cache lines, which
     * doubles the cost of a row. The spare bytes also let a key be read from the last cell. */
    size_t size = (size_t)column->capacity * column->width;
    char *memory = ts_arena_take(&column->file->arena, size + PAGE_BYTES + sizeof(uint64_t), 1);
    size_t place = (size_t)column->file->block_count++ * STAGGER_BYTES;
    column->block = memory + (place - (uintptr_t)memory) % PAGE_BYTES;
}

/* The first block sets the chunk's length, so that a short run makes a small file. */
static hid_t create_dataset(const ts_column *column) {
    hsize_t chunk = (hsize_t)ts_max(1, column->count);
    hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(properties, 1, &chunk);
    H5Pset_obj_track_times(properties, false);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    if (column->packed && column->count == column->capacity) {
        H5Pset_deflate(properties, 1);
    }
    H5Pset_fletcher32(properties); /* a flipped bit must not become a tolerance */
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_char_encoding(links, H5T_CSET_UTF8);
    hid_t space = H5Screate_simple(1, &(hsize_t){0}, &(hsize_t){H5S_UNLIMITED});
    hid_t dataset = H5Dcreate2(column->file->id, column->name, column->type, space, links,
                               properties, H5P_DEFAULT);
    H5Sclose(space);
    H5Pclose(links);
    H5Pclose(properties);
    return dataset;
}

/* Moves the block to or from its rows of the dataset. */
static bool transfer(const ts_column *column, bool writing) {
    hsize_t first = (hsize_t)column->first;
    hsize_t count = (hsize_t)column->count;
    hid_t memory = H5Screate_simple(1, &count, NULL);
    hid_t rows = H5Dget_space(column->dataset);
    herr_t status = H5Sselect_hyperslab(rows, H5S_SELECT_SET, &first, NULL, &count, NULL);
    if (status >= 0 && writing) {
        status = H5Dwrite(column->dataset, column->type, memory, rows, H5P_DEFAULT, column->block);
    } else if (status >= 0) {
        status = H5Dread(column->dataset, column->type, memory, rows, H5P_DEFAULT, column->block);
    }
    H5Sclose(rows);
    H5Sclose(memory);
    return status >= 0;
}

static bool write_block(ts_column *column) {
    if (column->dataset < 0) {
        column->dataset = create_dataset(column);
    }
    if (column->dataset < 0 || column->count == 0) {
        return column->dataset >= 0;
    }
    hsize_t length = (hsize_t)column->first + (hsize_t)column->count;
    return H5Dset_extent(column->dataset, &length) >= 0 && transfer(column, true);
}

void ts_column_flush(ts_column *column) {
    errno = 0;
    if (!column->file->failure && !write_block(column)) {
        ts_h5_fail(column->file, column->name);
    }
    column->first += column->count;
    column->length = column->first;
    column->count = 0;
}

void ts_column_make_room(ts_column *column) {
    if (column->block) {
        ts_column_flush(column);
    } else {
        take_block(column);
    }
}

void ts_column_push_text(ts_column *column, const char *text) {
    char *cell = ts_column_push(column);
    size_t length = strnlen(text, column->width);
    memcpy(cell, text, length);
    memset(cell + length, 0, column->width - length);
}

int64_t ts_column_length(ts_column *column) {
    if (column->dataset >= 0 || column->file->failure) {
        return column->length;
    }
    column->dataset = H5Dopen2(column->file->id, column->name, H5P_DEFAULT);
    hid_t space = H5Dget_space(column->dataset);
    hsize_t length = 0;
    if (H5Sget_simple_extent_ndims(space) != 1 ||
        H5Sget_simple_extent_dims(space, &length, NULL) < 0 || length > INT64_MAX / 2) {
        ts_h5_fail(column->file, column->name);
        length = 0;
    }
    H5Sclose(space);
    column->length = (int64_t)length;
    return column->length;
}

void ts_column_load(ts_column *column, int64_t row) {
    if (!column->block) {
        take_block(column);
    }
    int64_t length = ts_column_length(column);
    column->first = row - row % column->capacity;
    column->count = ts_min(column->capacity, length - column->first);
    if (column->file->failure || row >= length || !transfer(column, false)) {
        ts_h5_fail(column->file, column->name);
        column->first = row;
        column->count = 1;
        memset(column->block, 0, column->width);
    }
}

void ts_column_read_bytes(ts_column *column, int64_t first, int64_t count, char *bytes) {
    for (int64_t i = 0; i < count && !column->file->failure; i++) {
        bytes[i] = *(const char *)ts_column_at(column, first + i);
    }
}

static void learn_names(ts_column *column, ts_names names) {
    column->names = names;
    column->keys = TS_ZEROS(&column->file->arena, uint64_t, names.count + 1);
    for (int i = 0; i < names.count; i++) {
        const char *name = ts_name_at(names, i);
        memcpy(&column->keys[i], name, strnlen(name, sizeof(uint64_t)));
    }
    /* After them comes the mask of the bytes that are a cell's own. */
    memset(&column->keys[names.count], 0xff,
           (size_t)ts_min((int64_t)column->width, sizeof(uint64_t)));
}

int ts_column_find(ts_column *column, int64_t row, const ts_names *names, int guess) {
    const char *cell = ts_column_at(column, row);
    if (column->names.rows != names->rows || !column->keys) {
        learn_names(column, *names);
    }
    uint64_t key;
    memcpy(&key, cell, sizeof key);
    key &= column->keys[names->count];
    /* A key is the whole text, unless that has more than eight bytes. */
    bool is_whole = column->width <= sizeof key || cell[sizeof key - 1] == '\0';
    for (int tried = 0, at = guess; tried < names->count; tried++, at++) {
        at = at < names->count ? at : 0;
        if (column->keys[at] == key &&
            (is_whole || strncmp(cell, ts_name_at(*names, at), column->width) == 0)) {
            return at;
        }
    }
    ts_h5_fail(column->file, column->name);
    return 0;
}
