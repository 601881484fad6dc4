#include "core/safetensors.h"

#include "core/json.h"
#include "core/output_file.h"
#include "core/system.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are copied as they lie");

enum {
    PREFIX_BYTES = 8,
    LONGEST_HEADER = 100000000 /* the format's own limit */
};

/* Leaves strides and sizes far from overflow. */
static const int64_t MOST_ELEMENTS = (int64_t)1 << 40;

static const struct {
    const char *name;
    size_t size;
    bool is_signed;
} narrow_integers[] = {
    {"I32", 4, true},  {"I16", 2, true}, {"I8", 1, true},    {"U32", 4, false},
    {"U16", 2, false}, {"U8", 1, false}, {"BOOL", 1, false},
};

/* The bytes after the header. */
typedef struct body {
    const char *data;
    int64_t size;
} body;

static bool is_count(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

/* A shape with too many axes gives its rank alone. */
static bool read_shape(const json_t *shape, ts_tensor *tensor, ts_error *error) {
    if (!json_is_array(shape)) {
        return ts_fail(error, TS_BAD_INPUT, "expected a \"shape\" that is a list");
    }
    tensor->rank = (int)json_array_size(shape);
    int64_t room = MOST_ELEMENTS;
    for (int axis = 0; axis < tensor->rank && axis < TS_MAX_RANK; axis++) {
        const json_t *length = json_array_get(shape, (size_t)axis);
        if (!is_count(length)) {
            return ts_fail(error, TS_BAD_INPUT, "expected a shape of whole numbers from 0 up");
        }
        tensor->shape[axis] = json_integer_value(length);
        room /= ts_max(tensor->shape[axis], 1);
    }
    return room > 0 || ts_fail(error, TS_BAD_INPUT, "its shape is too large");
}

static bool find_bytes(const json_t *offsets, body all, body *own, ts_error *error) {
    const json_t *begin = json_array_get(offsets, 0);
    const json_t *end = json_array_get(offsets, 1);
    if (json_array_size(offsets) != 2 || !is_count(begin) || !is_count(end) ||
        json_integer_value(begin) > json_integer_value(end)) {
        return ts_fail(error, TS_BAD_INPUT, "expected \"data_offsets\" of the form [begin, end]");
    }
    if (json_integer_value(end) > all.size) {
        return ts_fail(error, TS_BAD_INPUT,
                       "the file is truncated: expected %s bytes of data, and found %s; save or "
                       "copy it again",
                       ts_show_count(json_integer_value(end)).text, ts_show_count(all.size).text);
    }
    *own = (body){all.data + json_integer_value(begin),
                  json_integer_value(end) - json_integer_value(begin)};
    return true;
}

static void widen_integers(const char *from, size_t size, bool is_signed, int64_t count,
                           int64_t *to) {
    int64_t range = (int64_t)1 << (8 * size);
    for (int64_t i = 0; i < count; i++) {
        to[i] = 0;
        memcpy(&to[i], from + (size_t)i * size, size);
        to[i] -= is_signed && to[i] >= range / 2 ? range : 0;
    }
}

/* F4 has two elements to a byte, the earlier in the low bits. */
static void unpack_fp4(const char *from, int64_t count, uint8_t *to) {
    for (int64_t i = 0; i < count; i++) {
        to[i] = (uint8_t)from[i / 2] >> (i % 2 * 4) & 15;
    }
}

static int dtype_named(const char *name) {
    for (int dtype = 0; dtype < TS_DTYPE_COUNT; dtype++) {
        if (strcmp(ts_formats[dtype].safetensors_name, name) == 0) {
            return dtype;
        }
    }
    return -1;
}

static bool read_tensor(const json_t *entry, body all, ts_arena *arena, ts_tensor *tensor,
                        const char **unusable, ts_error *error) {
    const char *dtype_name = ts_json_text_at(entry, "dtype");
    body own;
    if (!dtype_name) {
        return ts_fail(error, TS_BAD_INPUT, "expected an object with a \"dtype\"");
    }
    if (!read_shape(json_object_get(entry, "shape"), tensor, error) ||
        !find_bytes(json_object_get(entry, "data_offsets"), all, &own, error)) {
        return false;
    }
    int dtype = dtype_named(dtype_name);
    int integer = ts_name_find(TS_ALL_NAMES(narrow_integers), dtype_name);
    if (tensor->rank > TS_MAX_RANK || (dtype < 0 && integer < 0)) {
        *unusable = tensor->rank > TS_MAX_RANK
                        ? ts_arena_format(arena, "it has more than %d axes", TS_MAX_RANK)
                        : ts_arena_format(arena, "tolsweep has no dtype %.20s", dtype_name);
        tensor->rank = 0;
        return true;
    }
    tensor->dtype = integer >= 0 ? TS_I64 : (ts_dtype)dtype;
    int64_t count = ts_tensor_count(tensor);
    size_t size = integer >= 0 ? narrow_integers[integer].size : ts_formats[dtype].size;
    int64_t bytes = dtype == TS_E2M1 ? (count + 1) / 2 : count * (int64_t)size;
    if (own.size != bytes) {
        return ts_fail(error, TS_BAD_INPUT, "expected %s bytes for %s %s, and found %s",
                       ts_show_count(bytes).text, dtype_name,
                       ts_show_shape(arena, tensor->rank, tensor->shape),
                       ts_show_count(own.size).text);
    }
    *tensor = ts_tensor_new_like(tensor, arena);
    tensor->present = 1;
    if (integer >= 0) {
        widen_integers(own.data, size, narrow_integers[integer].is_signed, count, tensor->data);
    } else if (dtype == TS_E2M1) {
        unpack_fp4(own.data, count, tensor->data);
    } else {
        memcpy(tensor->data, own.data, (size_t)own.size);
    }
    return true;
}

static const char *keep_text(ts_arena *arena, const char *text) {
    return ts_arena_copy_text(arena, text, strlen(text));
}

static bool read_metadata(json_t *metadata, ts_arena *arena, ts_safetensors *file,
                          ts_error *error) {
    if (!json_is_object(metadata) && !json_is_null(metadata)) {
        return ts_fail(error, TS_BAD_INPUT, "expected \"__metadata__\" to be an object");
    }
    file->metadata = TS_TAKE(arena, ts_metadatum, json_object_size(metadata));
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value)) {
            return ts_fail(error, TS_BAD_INPUT, "metadata \"%.100s\": expected a string", key);
        }
        file->metadata[file->metadata_count++] =
            (ts_metadatum){keep_text(arena, key), keep_text(arena, json_string_value(value))};
    }
    return true;
}

static bool read_entries(json_t *header, body all, ts_arena *arena, ts_safetensors *file,
                         ts_error *error) {
    file->tensors = TS_ZEROS(arena, ts_tensor, json_object_size(header));
    file->unusable = TS_ZEROS(arena, const char *, json_object_size(header));
    int64_t claimed = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, "__metadata__") == 0) {
            if (!read_metadata(entry, arena, file, error)) {
                return false;
            }
            continue;
        }
        int row = file->tensor_count++;
        file->tensors[row].name = keep_text(arena, name);
        if (!read_tensor(entry, all, arena, &file->tensors[row], &file->unusable[row], error)) {
            return ts_fail_in(error, "tensor \"%.100s\"", name);
        }
        const json_t *offsets = json_object_get(entry, "data_offsets");
        claimed += json_integer_value(json_array_get(offsets, 1)) -
                   json_integer_value(json_array_get(offsets, 0));
        if (claimed > all.size) {
            return ts_fail(error, TS_BAD_INPUT, "tensor \"%.100s\" overlaps another", name);
        }
    }
    return true;
}

static const char *other_format(const ts_buffer *contents) {
    if (contents->size >= 2 && contents->data[0] == '\x80' && contents->data[1] <= 5) {
        return "; it is a bare pickle, which tolsweep never loads. Use torch.save";
    }
    if (contents->size >= 6 && memcmp(contents->data, "\x93NUMPY", 6) == 0) {
        return "; it is a .npy file, which holds one array. Use numpy.savez";
    }
    if (contents->size >= 4 && memcmp(contents->data, "\x89HDF", 4) == 0) {
        return "; it is an HDF5 file. If it is a run, `tolsweep summary` reads it";
    }
    return "";
}

bool ts_safetensors_parse(const ts_buffer *contents, ts_arena *arena, ts_safetensors *file,
                          ts_error *error) {
    *file = (ts_safetensors){0};
    uint64_t length = 0;
    if (contents->size <= PREFIX_BYTES) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected a safetensors file, but this one is truncated at %zu bytes",
                       contents->size);
    }
    memcpy(&length, contents->data, PREFIX_BYTES);
    const char *text = contents->data + PREFIX_BYTES;
    if (length > LONGEST_HEADER || (text[0] != '{' && text[0] != ' ')) {
        return ts_fail(error, TS_BAD_INPUT, "expected a safetensors file%s",
                       other_format(contents));
    }
    size_t rest = contents->size - PREFIX_BYTES;
    if (length > rest) {
        return ts_fail(error, TS_BAD_INPUT,
                       "the file is truncated: expected a header of %" PRIu64
                       " bytes, and found %zu; save or copy it again",
                       length, rest);
    }
    json_error_t fault;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (!json_is_object(header)) {
        ts_error_set(error, TS_BAD_INPUT, "expected a JSON object as the safetensors header: %s",
                     header ? "found a list" : fault.text);
        json_decref(header);
        return false;
    }
    bool read =
        read_entries(header, (body){text + length, (int64_t)(rest - length)}, arena, file, error);
    json_decref(header);
    return read;
}

static json_t *describe_tensor(const ts_tensor *tensor, size_t begin) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++) {
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    }
    size_t end = begin + ts_tensor_bytes(tensor);
    ts_dtype stored = ts_safetensors_dtype(tensor->dtype);
    return json_pack("{s:s, s:o, s:[II]}", "dtype", ts_formats[stored].safetensors_name, "shape",
                     shape, "data_offsets", (json_int_t)begin, (json_int_t)end);
}

/* Wider dtypes come first, so that every tensor is aligned with no padding between them. */
static size_t place_tensors(const ts_safetensors *file, size_t *begins) {
    size_t end = 0;
    for (size_t size = sizeof(double); size > 0; size /= 2) {
        for (int i = 0; i < file->tensor_count; i++) {
            if (ts_formats[file->tensors[i].dtype].size == size) {
                begins[i] = end;
                end += ts_tensor_bytes(&file->tensors[i]);
            }
        }
    }
    return end;
}

static const char *header_text(const ts_safetensors *file, const size_t *begins, ts_arena *arena) {
    json_t *metadata = json_object();
    for (int i = 0; i < file->metadata_count; i++) {
        json_object_set_new(metadata, ts_valid_utf8(arena, file->metadata[i].key),
                            ts_json_text(file->metadata[i].value));
    }
    json_t *header = json_pack("{s:o}", "__metadata__", metadata);
    for (int i = 0; i < file->tensor_count; i++) {
        json_object_set_new(header, ts_valid_utf8(arena, file->tensors[i].name),
                            describe_tensor(&file->tensors[i], begins[i]));
    }
    return ts_json_finish(header, arena);
}

bool ts_safetensors_write(const char *path, const ts_safetensors *file, ts_error *error) {
    ts_arena arena = {0};
    size_t *begins = TS_ZEROS(&arena, size_t, file->tensor_count);
    size_t data_size = place_tensors(file, begins);
    const char *header = header_text(file, begins, &arena);
    uint64_t length = ts_align_up(strlen(header), sizeof(double));
    size_t size = PREFIX_BYTES + length + data_size;
    char *bytes = TS_TAKE(&arena, char, size);
    memcpy(bytes, &length, PREFIX_BYTES);
    memcpy(bytes + PREFIX_BYTES, ts_arena_format(&arena, "%-*s", (int)length, header), length);
    for (int i = 0; i < file->tensor_count; i++) {
        ts_tensor stored = file->tensors[i];
        stored.data = bytes + PREFIX_BYTES + length + begins[i];
        ts_tensor_set_dense_strides(&stored);
        ts_tensor_copy(&stored, &file->tensors[i]);
        for (int64_t j = 0; stored.dtype == TS_E2M1 && j < ts_tensor_count(&stored); j++) {
            ts_store(TS_E4M3, stored.data, j, ts_load(TS_E2M1, stored.data, j));
        }
    }
    bool written = ts_write_file(path, bytes, size, error);
    ts_arena_free(&arena);
    return written;
}

const char *ts_safetensors_metadatum(const ts_safetensors *file, const char *key) {
    int row = ts_name_find(TS_NAMES(file->metadata, file->metadata_count), key);
    return row < 0 ? NULL : file->metadata[row].value;
}
