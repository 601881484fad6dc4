/* The worker's loop: it opens kernels and calls them, as the judge asks, until the judge goes. */
#ifndef TS_KERNELS_WORKER_SERVE_H
#define TS_KERNELS_WORKER_SERVE_H

#include "kernels/provider.h"
#include "kernels/worker/protocol.h"

/* Finds a kernel. What it needs for the worker's whole life comes from the arena. */
typedef bool ts_open_fn(const ts_open_request *names, ts_arena *arena, ts_kernel *kernel,
                        ts_error *error);

/* Answers a ts_code_request for a module or a package. Only the Python worker has one. */
typedef void ts_log_again_fn(const char *name, const char *path);

/* Serves on the descriptors of protocol.h. True when the judge closed the socket. */
bool ts_worker_serve(ts_open_fn *open, ts_log_again_fn *log_again_in_python, ts_error *error);

/* Tells the judge, from inside a call, that its timeout should stop running, or run again. */
void ts_worker_set_compiling(bool compiling);

#endif
