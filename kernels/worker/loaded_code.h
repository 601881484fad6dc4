/* The worker's side of the code log: it tells the judge which files an outside kernel's results
 * depend on. Native libraries are found here, and Python's code by python/tolsweep/worker. */
#ifndef TS_KERNELS_WORKER_LOADED_CODE_H
#define TS_KERNELS_WORKER_LOADED_CODE_H

#include "core/base.h"

/* Call it before an outside kernel is first opened. Until then nothing is logged. */
void ts_start_logging_code(const char *kernel);

/* Logs one entry of core/code_list.h. A NULL version stands for the hash of the file. */
void ts_log_code(const char *name, const char *path, const char *version);

/* Logs the libraries that have been loaded since the last call, which costs next to nothing when
 * there are none. `at_open` is for those that came with the kernel, and not during a call. */
void ts_log_libraries(bool at_open);

/* Whether a compiler made this file while some kernel ran. Its sources are logged in its place. */
bool ts_is_compiler_cache(const char *path);

#endif
