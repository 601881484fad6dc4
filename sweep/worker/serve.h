/* The worker's loop: it opens kernels and calls them, as the judge asks, until the judge goes. */
#ifndef TS_SWEEP_WORKER_SERVE_H
#define TS_SWEEP_WORKER_SERVE_H

#include "core/error.h"

/* Serves on the descriptors of protocol.h. True when the judge closed the socket. */
bool ts_worker_serve(ts_error *error);

#endif
