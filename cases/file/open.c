#include "cases/file/open.h"

#include "cases/file/loader.h"
#include "core/memory_limit.h"
#include "core/system.h"

/* A safetensors file could start so only with a header of exactly 67,324,752 bytes. */
static bool is_zip(const ts_buffer *contents) {
    return contents->size >= 4 && memcmp(contents->data, "PK\3\4", 4) == 0;
}

/* torch.save's format from before 1.6 opens with a pickle of this number. */
static bool is_legacy_pt(const ts_buffer *contents) {
    static const char magic[] = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    enum {
        FIRST_PICKLE_BYTES = 32
    };
    return contents->size > FIRST_PICKLE_BYTES && contents->data[0] == '\x80' &&
           memmem(contents->data, FIRST_PICKLE_BYTES, magic, strlen(magic));
}

bool ts_tensor_file_read(const char *path, ts_buffer *contents, ts_error *error) {
    int64_t limit = ts_min(TS_LARGEST_TENSOR_FILE, ts_memory_total() / 2);
    return ts_read_file(path, (size_t)limit, contents, error);
}

bool ts_tensor_file_parse(ts_buffer *contents, ts_arena *arena, ts_safetensors *file,
                          ts_error *error) {
    return is_zip(contents) || is_legacy_pt(contents)
               ? ts_loader_convert(contents, arena, file, error)
               : ts_safetensors_parse(contents, arena, file, error);
}
