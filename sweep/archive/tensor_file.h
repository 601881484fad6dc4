/* Reads named tensors from safetensors, numpy.savez or torch.save, whichever a file's contents are.
 * Nothing in a file is ever run. */
#ifndef TS_SWEEP_ARCHIVE_TENSOR_FILE_H
#define TS_SWEEP_ARCHIVE_TENSOR_FILE_H

#include "sweep/case_file/case_file.h"

/* As ts_safetensors_parse, and a failure names the path. The other two formats have no metadata, so
 * their strings stand for it, and their single numbers too unless they are operands of the op. */
bool ts_tensor_file_read(const char *path, const ts_file_overrides *overrides, ts_arena *arena,
                         ts_safetensors *file, ts_error *error);

#endif
