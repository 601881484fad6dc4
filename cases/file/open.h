/* Reads named tensors from safetensors, numpy.savez or torch.save, whichever a file's contents are.
 * Nothing in a file is ever run. */
#ifndef TS_CASES_FILE_OPEN_H
#define TS_CASES_FILE_OPEN_H

#include "core/safetensors.h"

/* The bytes of a file, unless it is too large to hold along with its tensors. */
bool ts_tensor_file_read(const char *path, ts_buffer *contents, ts_error *error);

/* As ts_safetensors_parse, but it may change `contents`. The other two formats have no metadata, so
 * whatever they hold besides tensors stands for it. */
bool ts_tensor_file_parse(ts_buffer *contents, ts_arena *arena, ts_safetensors *file,
                          ts_error *error);

#endif
