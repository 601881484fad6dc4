#include "sweep/archive/tensor_file.h"

#include "core/system.h"
#include "sweep/archive/contents.h"

static bool read_entries(const ts_zip *zip, ts_contents *contents, ts_error *error) {
    for (int i = 0; i < zip->count; i++) {
        const char *slash = strchr(zip->entries[i].name, '/');
        if (slash && strcmp(slash, "/data.pkl") == 0) {
            return ts_pt_read(zip, &zip->entries[i], contents, error);
        }
    }
    return ts_npz_read(zip, contents, error);
}

static bool is_operand(const ts_op *op, const ts_file_overrides *overrides, const char *name) {
    bool is_mapped = false;
    for (int i = 0; i < overrides->map_count; i++) {
        is_mapped |= strcmp(overrides->maps[i].value, name) == 0;
    }
    return is_mapped || ts_name_find(TS_ALL_NAMES(op->inputs), name) >= 0 ||
           ts_name_find(TS_ALL_NAMES(op->outputs), name) >= 0;
}

/* numpy.savez(..., eps=1e-5) makes an array of the option. To pass over it would be to judge
 * against another problem. */
static void numbers_to_metadata(ts_contents *contents, const ts_file_overrides *overrides) {
    ts_safetensors so_far = {.metadata_count = (int)TS_LENGTH(&contents->metadata, ts_metadatum),
                             .metadata = TS_ITEMS(&contents->metadata, ts_metadatum)};
    const char *name = overrides->op ? overrides->op : ts_safetensors_metadatum(&so_far, "op");
    const ts_op *op;
    ts_error reported_later;
    if (!name || !ts_op_lookup(overrides->custom, name, &op, &reported_later)) {
        return;
    }
    ts_tensor *tensors = TS_ITEMS(&contents->tensors, ts_tensor);
    const char **unusable = TS_ITEMS(&contents->unusable, const char *);
    size_t kept = 0;
    for (int64_t i = 0; i < TS_LENGTH(&contents->tensors, ts_tensor); i++) {
        const ts_tensor *tensor = &tensors[i];
        if (tensor->present && tensor->rank == 0 && !is_operand(op, overrides, tensor->name)) {
            ts_shown value = ts_show_real(ts_tensor_get(tensor, 0));
            *TS_PUSH(&contents->metadata, ts_metadatum) =
                (ts_metadatum){tensor->name, ts_arena_format(contents->arena, "%s", value.text)};
        } else {
            unusable[kept] = unusable[i];
            tensors[kept++] = *tensor;
        }
    }
    contents->tensors.size = kept * sizeof(ts_tensor);
}

static bool read_archive(ts_bytes bytes, const ts_file_overrides *overrides, ts_arena *arena,
                         ts_safetensors *file, ts_error *error) {
    ts_zip zip;
    ts_contents contents = {arena};
    bool read = ts_zip_open(bytes, arena, &zip, error) && read_entries(&zip, &contents, error);
    if (read) {
        numbers_to_metadata(&contents, overrides);
    }
    file->tensor_count = (int)TS_LENGTH(&contents.tensors, ts_tensor);
    file->tensors = ts_buffer_finish(&contents.tensors, arena);
    file->unusable = ts_buffer_finish(&contents.unusable, arena);
    file->metadata_count = (int)TS_LENGTH(&contents.metadata, ts_metadatum);
    file->metadata = ts_buffer_finish(&contents.metadata, arena);
    return read;
}

/* A safetensors file could start so only with a header of exactly 67,324,752 bytes. */
static bool is_zip(const ts_buffer *contents) {
    return contents->size >= 4 && memcmp(contents->data, "PK\3\4", 4) == 0;
}

bool ts_tensor_file_read(const char *path, const ts_file_overrides *overrides, ts_arena *arena,
                         ts_safetensors *file, ts_error *error) {
    ts_buffer contents = {0};
    bool read = ts_read_file(path, TS_LARGEST_TENSOR_FILE, &contents, error);
    if (read) {
        ts_bytes bytes = {(const unsigned char *)contents.data, contents.size};
        read = (is_zip(&contents) ? read_archive(bytes, overrides, arena, file, error)
                                  : ts_safetensors_parse(&contents, arena, file, error)) ||
               ts_fail_in(error, "%s", path);
    }
    ts_buffer_free(&contents);
    return read;
}
