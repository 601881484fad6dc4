/* What a launcher, such as mpirun or srun, has told this process through its environment. An MPI
 * that does not understand the launcher makes each process rank 0 of 1, and they would all write
 * the same output. So tolsweep holds MPI's answer against the launcher's. */
#ifndef TS_SWEEP_MPI_LAUNCHER_H
#define TS_SWEEP_MPI_LAUNCHER_H

#include "sweep/mpi/comm.h"

typedef struct ts_launcher_claim {
    const char *variable; /* NULL if this process runs alone */
    long value;
    bool is_size; /* or else the value is this process's rank */
} ts_launcher_claim;

ts_launcher_claim ts_read_launcher_claim(void);

/* False for a launcher under which Open MPI might abort before it could be asked for its ranks. */
bool ts_launcher_suits_open_mpi(ts_launcher_claim claim);

bool ts_launcher_agrees(ts_launcher_claim claim, ts_comm_place place);

/* Describes a failure of either check. `library` is the path of the MPI that was loaded. */
bool ts_fail_foreign_launcher(ts_launcher_claim claim, const char *library, ts_error *error);

#endif
