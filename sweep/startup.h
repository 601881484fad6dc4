/* What every distributed command does before its work: rank 0 reads the config and shares it, and
 * every rank loads the kernels. All ranks call these together, and all get the same answer. */
#ifndef TS_SWEEP_STARTUP_H
#define TS_SWEEP_STARTUP_H

#include "cases/config/config.h"
#include "runner/pool/code_log.h"
#include "runner/pool/pool.h"

typedef struct ts_startup_settings {
    const char *config_path;
    int64_t cases; /* for each suite; 0 keeps the config's */
    bool has_seed;
    uint64_t seed;
    int64_t jobs; /* 0 for the rank's share of its node's cores */
    ts_device device;
    bool mixes_builds; /* the ranks may have different code */
} ts_startup_settings;

typedef struct ts_startup {
    ts_config config;
    ts_pool pool; /* with every kernel open */
    ts_code_log code_log;
    int jobs; /* on this rank */
    /* As ts_pool_log_again, for whichever workers the command has. */
    bool (*log_again)(void *workers, const ts_code *code, ts_error *error);
    void *workers;

    const char *here; /* this host and device, for people */

    ts_code_list code; /* on rank 0 alone: what opening the kernels loaded, on any rank */

    /* On rank 0 alone, for each rank. */
    ts_origin *origins;
    int *first_job; /* its first job's number among all ranks'; one more entry holds the total */
} ts_startup;

bool ts_startup_start(const ts_startup_settings *settings, ts_arena *arena, ts_startup *startup,
                      ts_error *error);

/* For a command whose workers are not a pool's. Once this rank's are running, and `jobs` is set,
 * this gathers the origins and the code. An origin with no device has the processor's name. */
bool ts_startup_gather(ts_startup *startup, ts_origin mine, bool mixes_builds, ts_arena *arena,
                       ts_error *error);

/* Call it even if the launch failed. */
void ts_startup_close(ts_startup *startup);

#endif
