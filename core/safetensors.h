/* The safetensors format: a little-endian header length, a JSON header, and dense tensors. */
#ifndef TS_CORE_SAFETENSORS_H
#define TS_CORE_SAFETENSORS_H

#include "core/tensor.h"

#define TS_LARGEST_TENSOR_FILE ((size_t)64 << 30)

typedef struct ts_metadatum {
    const char *key;
    const char *value;
} ts_metadatum;

typedef struct ts_safetensors {
    int tensor_count;
    ts_tensor *tensors; /* with their names */
    /* For each tensor that was read: NULL, or why tolsweep cannot use it (a dtype that it lacks,
     * too many axes). Such a tensor is not `present`. It may be one that the caller never needs. */
    const char **unusable;
    int metadata_count;
    ts_metadatum *metadata;
} ts_safetensors;

/* Everything comes from the arena, and each tensor's data is aligned. Narrower integers and
 * booleans are widened to i64. */
bool ts_safetensors_parse(const ts_buffer *contents, ts_arena *arena, ts_safetensors *file,
                          ts_error *error);

/* Tensors may have any strides, and are stored dense. `unusable` is not read. */
bool ts_safetensors_write(const char *path, const ts_safetensors *file, ts_error *error);

/* What a tensor is written as. F4 cannot hold an odd number of elements, so e2m1 is widened. */
static inline ts_dtype ts_safetensors_dtype(ts_dtype dtype) {
    return dtype == TS_E2M1 ? TS_E4M3 : dtype;
}

/* The key's value, or NULL. */
const char *ts_safetensors_metadatum(const ts_safetensors *file, const char *key);

#endif
