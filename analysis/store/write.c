/* The writer of store.h. */
#include "analysis/store/additions.h"
#include "analysis/store/layout.h"
#include "core/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

struct ts_store_writer {
    ts_h5_file file; /* its arena holds everything, this struct too */
    const char *path, *temporary;
    ts_manifest manifest; /* as a reader will see it, so that the names in the columns match */
    ts_store_layout layout;
    int64_t case_count;
    int64_t *suite_cases;
    int last_suite;
    int64_t last_index;
};

static bool written_so_far(const ts_store_writer *writer, ts_error *error) {
    if (!writer->file.failure) {
        return true;
    }
    errno = writer->file.cause ? writer->file.cause : EIO;
    return ts_fail_errno(error, TS_SYSTEM, "cannot write %s", writer->path);
}

static void write_attribute(ts_h5_file *file, const char *name, hid_t type, const void *value) {
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(file->id, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (H5Awrite(attribute, type, value) < 0) {
        ts_h5_fail(file, name);
    }
    H5Aclose(attribute);
    H5Sclose(space);
}

/* Of variable length, which h5py gives as str. */
static void write_text_attribute(ts_h5_file *file, const char *name, const char *text) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    write_attribute(file, name, type, (const void *)&text);
    H5Tclose(type);
}

static void write_names(ts_h5_file *file, const char *name, ts_names table, bool packed) {
    ts_column *column = ts_column_new(file, name, TS_CELL_TEXT, ts_names_width(table), packed);
    for (int i = 0; i < table.count; i++) {
        ts_column_push_text(column, ts_name_at(table, i));
    }
}

/* A whole dataset of the texts that lie `offset` bytes into each row of a table. */
static void write_texts(ts_h5_file *file, const char *name, ts_names table, size_t offset) {
    table.rows = table.count > 0 ? (const char *)table.rows + offset : NULL;
    write_names(file, name, table, false);
}

static void write_suites(ts_h5_file *file, const ts_manifest *manifest) {
    ts_names suites = TS_NAMES(manifest->suites, manifest->suite_count);
    write_texts(file, "/suites/name", suites, offsetof(ts_suite_info, name));
    write_texts(file, "/suites/op", suites, offsetof(ts_suite_info, op));
    write_texts(file, "/suites/against", suites, offsetof(ts_suite_info, against));
    write_texts(file, "/suites/inputs", suites, offsetof(ts_suite_info, inputs));
    write_texts(file, "/suites/shapes", suites, offsetof(ts_suite_info, shapes));
    ts_column *asked = ts_column_new(file, "/suites/cases_asked", TS_CELL_I64, 0, false);
    const char **rules = TS_TAKE(&file->arena, const char *, suites.count);
    for (int s = 0; s < suites.count; s++) {
        const ts_suite_info *suite = &manifest->suites[s];
        *(int64_t *)ts_column_push(asked) = suite->cases;
        ts_buffer list = {0};
        for (int i = 0; i < suite->rule_count; i++) {
            ts_buffer_print(&list, "%s%s", i ? " " : "",
                            ts_rule_show(&suite->rules[i], &file->arena));
        }
        rules[s] = ts_buffer_finish(&list, &file->arena);
    }
    write_texts(file, "/suites/rules", TS_NAMES(rules, suites.count), 0);
}

static void write_origins(ts_h5_file *file, const ts_manifest *manifest) {
    ts_names origins = TS_NAMES(manifest->origins, manifest->origin_count);
    write_texts(file, "/origins/host", origins, offsetof(ts_origin, host));
    write_texts(file, "/origins/device", origins, offsetof(ts_origin, device));
    write_texts(file, "/origins/details", origins, offsetof(ts_origin, details));

    typedef struct version_row {
        const char *kernel, *version;
    } version_row;
    ts_buffer rows = {0};
    ts_column *origin_column = ts_column_new(file, "/versions/origin", TS_CELL_I32, 0, false);
    for (int o = 0; o < origins.count; o++) {
        const ts_origin *origin = &manifest->origins[o];
        for (int i = 0; i < origin->kernels.count; i++) {
            *(int32_t *)ts_column_push(origin_column) = o;
            *TS_PUSH(&rows, version_row) =
                (version_row){origin->kernels.items[i], origin->versions.items[i]};
        }
    }
    ts_names versions = TS_NAMES(TS_ITEMS(&rows, version_row), (int)TS_LENGTH(&rows, version_row));
    write_texts(file, "/versions/kernel", versions, offsetof(version_row, kernel));
    write_texts(file, "/versions/version", versions, offsetof(version_row, version));
    ts_buffer_free(&rows);
}

static void push_bytes(ts_column *column, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        *(char *)ts_column_push(column) = bytes[i];
    }
}

static void describe(ts_h5_file *file, const ts_manifest *manifest, const char *manifest_text) {
    write_attribute(file, "format_version", H5T_NATIVE_INT, &(int){TS_FORMAT_VERSION});
    write_text_attribute(file, "tool_version", manifest->tool_version);
    write_text_attribute(file, "config", manifest->config);
    write_text_attribute(file, "device", manifest->device);
    push_bytes(ts_column_new(file, "/manifest", TS_CELL_U8, 0, true), manifest_text,
               strlen(manifest_text));
    write_suites(file, manifest);
    write_origins(file, manifest);
    if (manifest->is_pytest) {
        const ts_assertion_table *table = &manifest->assertions;
        write_names(file, "/assertions/id", TS_WORD_NAMES(table->ids), false);
        write_names(file, "/assertions/description",
                    TS_NAMES(table->descriptions, table->ids.count), true);
    }
}

static bool create_file(ts_store_writer *writer, ts_error *error) {
    hid_t properties = ts_h5_start();
    /* This layout puts a checksum on all of the file's own structure. */
    H5Pset_libver_bounds(properties, H5F_LIBVER_V110, H5F_LIBVER_V110);
    unlink(writer->temporary); /* a killed export's */
    /* What replaces a private run is private from its first byte. */
    int fd = open(writer->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  access(writer->path, F_OK) == 0 ? 0600 : 0666);
    if (fd >= 0) {
        close(fd);
    }
    errno = 0;
    writer->file.id = H5Fcreate(writer->temporary, H5F_ACC_TRUNC, H5P_DEFAULT, properties);
    if (writer->file.id < 0) {
        ts_h5_fail(&writer->file, "/");
    }
    H5Pclose(properties);
    return written_so_far(writer, error);
}

ts_store_writer *ts_store_create(const char *path, const ts_manifest *manifest, ts_error *error) {
    ts_arena first = {0};
    ts_store_writer *writer = TS_ZEROS(&first, ts_store_writer, 1);
    writer->file = (ts_h5_file){.id = H5I_INVALID_HID, .arena = first};
    ts_arena *arena = &writer->file.arena;
    writer->path = ts_arena_format(arena, "%s", path);
    writer->temporary = ts_arena_format(arena, "%s.tolsweep-tmp", ts_follow_links(arena, path));
    writer->suite_cases = TS_ZEROS(arena, int64_t, manifest->suite_count);
    writer->last_index = -1;
    const char *text = ts_manifest_write_as_ours(manifest, arena);
    if (!ts_manifest_read(text, arena, &writer->manifest, error) || !create_file(writer, error)) {
        ts_store_abandon(writer);
        return NULL;
    }
    writer->layout = ts_store_lay_out(&writer->file, &writer->manifest);
    describe(&writer->file, &writer->manifest, text);
    return writer;
}

static void push_fields(ts_fields fields, const void *source) {
    for (int i = 0; i < fields.count; i++) {
        ts_column *column = fields.items[i].column;
        ts_cell_copy(ts_column_push(column), (const char *)source + fields.items[i].offset,
                     column->width);
    }
}

/* Gives a case's row to each dim and option that only other suites have. */
static void push_absent_shapes(const ts_store_layout *layout, int64_t row) {
    for (int i = 0; i < layout->shape_count; i++) {
        ts_column *column = layout->shapes[i];
        if (column->first + column->count > row) {
            continue;
        }
        if (column->cell == TS_CELL_I64) {
            *(int64_t *)ts_column_push(column) = TS_ABSENT;
        } else if (column->cell == TS_CELL_F64) {
            *(double *)ts_column_push(column) = NAN;
        } else {
            ts_column_push_text(column, "");
        }
    }
}

static void push_case(ts_store_writer *writer, const ts_record *record) {
    const ts_store_layout *layout = &writer->layout;
    const ts_suite_info *suite = &writer->manifest.suites[record->suite];
    const ts_suite_layout *own = &layout->suites[record->suite];
    ts_column_push_text(layout->suite, suite->name);
    ts_column_push_text(layout->case_dtype, ts_formats[record->dtype].name);
    push_fields(layout->case_fields, record);
    for (int i = 0; i < suite->dims.count; i++) {
        *(int64_t *)ts_column_push(own->dims[i]) = record->dims[i];
    }
    for (int i = 0; i < suite->options.count; i++) {
        if (suite->choices[i].count > 0) {
            ts_column_push_text(own->options[i], suite->choices[i].items[(int)record->options[i]]);
        } else {
            *(double *)ts_column_push(own->options[i]) = record->options[i];
        }
    }
    const char *setting = suite->settings.count > 0 ? suite->settings.items[record->setting] : "";
    ts_param_text param;
    for (int i = 0; i < TS_MAX_PARAMS && own->params[i] && ts_setting_next(&setting, &param); i++) {
        ts_column_push_text(own->params[i], param.value);
    }
    push_absent_shapes(layout, writer->case_count);
}

/* The columns of the rules that only other suites have hold zeros. */
static void push_result_fields(ts_fields fields, const ts_result *result, int rule_count) {
    size_t own_end = offsetof(ts_result, rules) + (size_t)rule_count * sizeof(ts_rule_outcome);
    while (fields.items[fields.count - 1].offset >= own_end) {
        ts_column *column = fields.items[--fields.count].column;
        memset(ts_column_push(column), 0, column->width);
    }
    push_fields(fields, result);
}

static void push_result(ts_store_writer *writer, const ts_suite_info *suite,
                        const ts_result *result) {
    const ts_store_layout *layout = &writer->layout;
    *(int64_t *)ts_column_push(layout->result_case) = writer->case_count;
    ts_column_push_text(layout->kernel, suite->kernels.items[result->kernel]);
    ts_column_push_text(layout->output, suite->outputs.items[result->output]);
    ts_column_push_text(layout->dtype, ts_formats[result->dtype].name);
    ts_column_push_text(layout->verdict, ts_verdicts[result->verdict].name);
    ts_column_push_text(layout->reason, ts_reasons[result->reason].name);
    push_result_fields(layout->result_fields, result, suite->rule_count);

    *(uint8_t *)ts_column_push(layout->hull_size) = (uint8_t)result->hull.size;
    for (int i = 0; i < result->hull.size; i++) {
        *(double *)ts_column_push(layout->hull_ref) = result->hull.points[i].ref;
        *(double *)ts_column_push(layout->hull_err) = result->hull.points[i].err;
    }
    size_t message_size = result->message ? strlen(result->message) + 1 : 0;
    *(int32_t *)ts_column_push(layout->message_size) = (int32_t)message_size;
    push_bytes(layout->messages, result->message, message_size);
}

static bool is_row(double row, int count) {
    return row >= 0 && row < count;
}

/* A record from a damaged journal must not index past the manifest. */
static bool fits_manifest(const ts_manifest *manifest, const ts_record *record) {
    if (!is_row(record->suite, manifest->suite_count) ||
        !is_row(record->origin, manifest->origin_count)) {
        return false;
    }
    const ts_suite_info *suite = &manifest->suites[record->suite];
    bool fits = is_row(record->setting, (int)ts_max(suite->settings.count, 1));
    for (int i = 0; i < suite->options.count; i++) {
        fits &= suite->choices[i].count == 0 || is_row(record->options[i], suite->choices[i].count);
    }
    for (int i = 0; i < record->result_count; i++) {
        fits &= is_row(record->results[i].kernel, suite->kernels.count) &&
                is_row(record->results[i].output, suite->outputs.count);
    }
    return fits;
}

bool ts_store_append(void *context, const ts_record *record, ts_error *error) {
    ts_store_writer *writer = context;
    if (!fits_manifest(&writer->manifest, record)) {
        return ts_fail(error, TS_INTERNAL, "%s: a case does not fit the run's manifest",
                       writer->path);
    }
    if (record->suite < writer->last_suite ||
        (record->suite == writer->last_suite && record->index <= writer->last_index)) {
        return ts_fail(error, TS_INTERNAL, "%s: cases came out of order", writer->path);
    }
    writer->last_suite = record->suite;
    writer->last_index = record->index;
    push_case(writer, record);
    for (int i = 0; i < record->result_count; i++) {
        push_result(writer, &writer->manifest.suites[record->suite], &record->results[i]);
    }
    writer->case_count++;
    writer->suite_cases[record->suite]++;
    return written_so_far(writer, error);
}

bool ts_store_commit(ts_store_writer *writer, ts_error *error) {
    ts_h5_file *file = &writer->file;
    for (int s = 0; s < writer->manifest.suite_count; s++) {
        *(int64_t *)ts_column_push(writer->layout.suite_cases) = writer->suite_cases[s];
    }
    for (int64_t i = 0; i < TS_LENGTH(&file->columns, ts_column *); i++) {
        ts_column_flush(TS_ITEMS(&file->columns, ts_column *)[i]);
    }
    bool whole = written_so_far(writer, error) && ts_keep_additions(writer->path, file->id, error);
    ts_h5_close(file);
    bool committed = whole && written_so_far(writer, error) &&
                     ts_replace_file(writer->temporary, writer->path, error);
    ts_store_abandon(writer);
    return committed;
}

void ts_store_abandon(ts_store_writer *writer) {
    if (!writer) {
        return;
    }
    ts_h5_close(&writer->file);
    unlink(writer->temporary);
    ts_arena arena = writer->file.arena;
    ts_arena_free(&arena);
}
