/* numpy.savez: a zip of .npy files, each a line of Python that describes an array, and its bytes.
 */
#include "core/text.h"
#include "sweep/archive/contents.h"

#include <stdlib.h>

/* numpy has no codes for ml_dtypes' formats, and writes those as plain bytes, V. The only one that
 * has two is bf16, and only e5m2 passes for f1. */
static const struct {
    const char *code, *dtype;
} codes[] = {{"f8", "float64"}, {"f4", "float32"},     {"f2", "float16"}, {"V2", "bfloat16"},
             {"i8", "int64"},   {"f1", "float8_e5m2"}, {"i4", "int32"},   {"i2", "int16"},
             {"i1", "int8"},    {"u4", "uint32"},      {"u2", "uint16"},  {"u1", "uint8"},
             {"b1", "bool"}};

/* What follows 'key': in the header, or "". */
static const char *value_of(const char *header, const char *quoted_key) {
    const char *at = strstr(header, quoted_key);
    return at ? at + strlen(quoted_key) + strspn(at + strlen(quoted_key), ": ") : "";
}

static bool split(ts_bytes file, ts_arena *arena, const char **header, ts_bytes *data) {
    static const char magic[] = "\x93NUMPY";
    enum {
        LENGTH_AT = 8
    };
    if (file.size < LENGTH_AT + 4 || memcmp(file.data, magic, strlen(magic)) != 0) {
        return false;
    }
    size_t width = file.data[strlen(magic)] == 1 ? 2 : 4;
    uint64_t length = ts_little_endian(file.data + LENGTH_AT, width);
    uint64_t end = LENGTH_AT + width + length;
    if (end > file.size) {
        return false;
    }
    *header = ts_arena_copy_text(arena, (const char *)file.data + LENGTH_AT + width, length);
    *data = (ts_bytes){file.data + end, file.size - end};
    return true;
}

static bool read_shape(const char *header, ts_stored *stored) {
    const char *at = value_of(header, "'shape'");
    if (*at++ != '(') {
        return false;
    }
    for (char *end; *(at += strspn(at, ", ")) != ')'; at = end, stored->rank++) {
        stored->shape[stored->rank % TS_MAX_RANK] = strtoll(at, &end, 10);
        if (end == at) {
            return false;
        }
    }
    bool is_fortran = *value_of(header, "'fortran_order'") == 'T';
    int64_t stride = 1;
    for (int64_t i = 0; i < stored->rank && stored->rank <= TS_MAX_RANK; i++) {
        int64_t axis = is_fortran ? i : stored->rank - 1 - i;
        stored->strides[axis] = stride;
        if (__builtin_mul_overflow(stride, stored->shape[axis], &stride)) {
            return false;
        }
    }
    return true;
}

/* Four bytes a letter. No setting has any beyond ASCII. */
static const char *read_string(const ts_stored *stored, ts_arena *arena) {
    char *text = TS_ZEROS(arena, char, stored->bytes.size / 4 + 1);
    for (uint64_t i = 0; i < stored->bytes.size / 4; i++) {
        uint32_t letter = (uint32_t)ts_little_endian(stored->bytes.data + 4 * i, 4);
        letter = stored->is_swapped ? __builtin_bswap32(letter) : letter;
        text[i] = (char)(letter < 0x80 ? letter : '?');
    }
    return text;
}

static bool read_array(const char *name, ts_bytes file, ts_contents *contents, ts_error *error) {
    ts_arena *arena = contents->arena;
    ts_stored stored = {0};
    const char *header;
    if (!split(file, arena, &header, &stored.bytes) || !read_shape(header, &stored)) {
        return ts_fail(error, TS_BAD_INPUT, "array \"%.100s\" has a damaged header", name);
    }
    const char *descr = value_of(header, "'descr'");
    bool is_plain = descr[0] == '\'' && descr[1];
    const char *code =
        is_plain ? ts_arena_copy_text(arena, descr + 2, strcspn(descr + 2, "'")) : "of records";
    int row = ts_name_find(TS_ALL_NAMES(codes), code);
    stored.dtype = row < 0 ? ts_valid_utf8(arena, code) : codes[row].dtype;
    stored.is_swapped = is_plain && descr[1] == '>';
    if (code[0] == 'U' && stored.rank == 0) {
        *TS_PUSH(&contents->metadata, ts_metadatum) =
            (ts_metadatum){name, read_string(&stored, arena)};
    } else if (code[0] == 'O') {
        ts_contents_add_unusable(contents, name,
                                 "it holds pickled Python objects, which tolsweep never loads");
    } else if (strcmp(code, "V1") == 0) {
        ts_contents_add_unusable(contents, name,
                                 "numpy does not record which 8-bit format it has; save it as "
                                 "float32, and add --option dtypes.OPERAND=e4m3");
    } else {
        return ts_contents_add(contents, name, &stored, error);
    }
    return true;
}

bool ts_npz_read(const ts_zip *zip, ts_contents *contents, ts_error *error) {
    for (const ts_zip_entry *entry = zip->entries; entry < zip->entries + zip->count; entry++) {
        const char *ending = strrchr(entry->name, '.');
        ts_bytes file;
        if (!ending || strcmp(ending, ".npy") != 0) {
            return ts_fail(
                error, TS_BAD_INPUT,
                "expected an archive from numpy.savez or torch.save, and found \"%.100s\" in it",
                entry->name);
        }
        const char *name =
            ts_arena_copy_text(contents->arena, entry->name, (size_t)(ending - entry->name));
        if (!ts_zip_unpack(entry, contents->arena, &file, error) ||
            !read_array(name, file, contents, error)) {
            return false;
        }
    }
    return true;
}
