/* The Python process that converts .npz and .pt files to safetensors, with numpy's and PyTorch's
 * own loaders. All threads share one, which starts with the first such file and ends with the
 * command. python/tolsweep/loader/serve.py is the other side, and describes the messages. */
#ifndef TS_CASES_FILE_LOADER_H
#define TS_CASES_FILE_LOADER_H

#include "core/safetensors.h"

/* As ts_safetensors_parse. It empties `contents` once that is sent, to make room for the answer. */
bool ts_loader_convert(ts_buffer *contents, ts_arena *arena, ts_safetensors *file, ts_error *error);

#endif
