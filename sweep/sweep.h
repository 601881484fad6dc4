/* A sweep: every case of a config, over all ranks, into the journal and then run.h5. */
#ifndef TS_SWEEP_SWEEP_H
#define TS_SWEEP_SWEEP_H

#include "sweep/coordinator.h"

/* Every rank calls it. The state, and a failure after the start, reach rank 0 alone. */
bool ts_sweep(ts_startup *startup, const ts_sweep_settings *settings, ts_arena *arena,
              ts_sweep_state *state, ts_error *error);

#endif
