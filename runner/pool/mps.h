/* NVIDIA's Multi-Process Service, under which a worker's fault or death is not its own. */
#ifndef TS_RUNNER_POOL_MPS_H
#define TS_RUNNER_POOL_MPS_H

#include "core/error.h"

bool ts_has_mps(void);

/* Call it before starting a worker that will use a card. It fails if that worker would be a client
 * of MPS, unless TOLSWEEP_ALLOW_MPS is 1. */
bool ts_refuse_mps(ts_error *error);

#endif
