/* What the readers of .npz and .pt files share: a growing list of tensors and metadata. */
#ifndef TS_SWEEP_ARCHIVE_CONTENTS_H
#define TS_SWEEP_ARCHIVE_CONTENTS_H

#include "core/safetensors.h"
#include "sweep/archive/zip.h"

typedef struct ts_contents {
    ts_arena *arena;
    ts_buffer tensors, unusable, metadata; /* as in ts_safetensors */
} ts_contents;

/* An array as a file holds it. */
typedef struct ts_stored {
    const char *dtype; /* torch's name for it */
    bool is_swapped;   /* big-endian */
    int64_t rank;
    int64_t shape[TS_MAX_RANK], strides[TS_MAX_RANK], offset;
    ts_bytes bytes;
} ts_stored;

/* Adds a dense copy, with integers widened to i64. An array that tolsweep cannot use is added as
 * unusable; one that does not fit its bytes is a failure. */
bool ts_contents_add(ts_contents *contents, const char *name, const ts_stored *stored,
                     ts_error *error);
void ts_contents_add_unusable(ts_contents *contents, const char *name, const char *why);

bool ts_npz_read(const ts_zip *zip, ts_contents *contents, ts_error *error);

/* `pickle` is the archive's entry FOLDER/data.pkl. */
bool ts_pt_read(const ts_zip *zip, const ts_zip_entry *pickle, ts_contents *contents,
                ts_error *error);

#endif
