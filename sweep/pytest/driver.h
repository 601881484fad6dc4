/* A sweep of a user's test suite: its trials, over all ranks, into the journal and then run.h5. */
#ifndef TS_SWEEP_PYTEST_DRIVER_H
#define TS_SWEEP_PYTEST_DRIVER_H

#include "sweep/coordinator.h"

typedef struct ts_pytest_settings {
    ts_words arguments; /* for pytest */
    ts_words helpers;
    int64_t trials; /* besides trial 0 */
    uint64_t seed;
    int64_t jobs;            /* 0 for the rank's share of its node's cores, or for one to a card */
    double timeout;          /* of one test */
    const char *device_name; /* NULL for the card's name, or the processor's architecture */
} ts_pytest_settings;

/* Every rank calls it. The state, and a failure after the start, reach rank 0 alone. */
bool ts_sweep_pytest(const ts_pytest_settings *pytest, const ts_sweep_settings *settings,
                     ts_arena *arena, ts_sweep_state *state, ts_error *error);

#endif
