/* What every distributed command does before its work: rank 0 reads the config and shares it, and
 * every rank loads the kernels. All ranks call these together, and all get the same answer. */
#ifndef TS_SWEEP_LAUNCH_H
#define TS_SWEEP_LAUNCH_H

#include "sweep/config/config.h"
#include "sweep/pool/code_log.h"
#include "sweep/pool/pool.h"

typedef struct ts_launch_settings {
    const char *config_path;
    int64_t cases; /* for each suite; 0 keeps the config's */
    bool has_seed;
    uint64_t seed;
    int64_t jobs; /* 0 for the rank's share of its node's cores */
    ts_device device;
    bool mixes_builds; /* the ranks may have different code */
} ts_launch_settings;

typedef struct ts_launch {
    ts_config config;
    ts_pool pool; /* with every kernel open */
    ts_code_log code_log;
    int jobs; /* on this rank */

    const char *here; /* this host and device, for people */

    ts_code_list code; /* on rank 0 alone: what opening the kernels loaded, on any rank */

    /* On rank 0 alone, for each rank. */
    ts_origin *origins;
    int *first_job; /* its first job's number among all ranks'; one more entry holds the total */
} ts_launch;

bool ts_launch_start(const ts_launch_settings *settings, ts_arena *arena, ts_launch *launch,
                     ts_error *error);

/* Call it even if the launch failed. */
void ts_launch_close(ts_launch *launch);

#endif
