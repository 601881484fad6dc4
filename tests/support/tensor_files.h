/* Safetensors files, as the tests open them. */
#ifndef TS_TESTS_TENSOR_FILES_H
#define TS_TESTS_TENSOR_FILES_H

#include "core/safetensors.h"
#include "core/system.h"
#include "core/text.h"

static inline bool read_safetensors(const char *path, ts_arena *arena, ts_safetensors *file,
                                    ts_error *error) {
    *file = (ts_safetensors){0};
    ts_buffer contents = {0};
    bool read = ts_read_file(path, TS_LARGEST_TENSOR_FILE, &contents, error) &&
                ts_safetensors_parse(&contents, arena, file, error);
    ts_buffer_free(&contents);
    return read;
}

/* The tensor's row, or -1. */
static inline int find_tensor(const ts_safetensors *file, const char *name) {
    return ts_name_find(TS_NAMES(file->tensors, file->tensor_count), name);
}

#endif
