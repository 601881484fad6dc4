/* What libtolsweep-mpi.so exports. It is the only part of tolsweep that links MPI, and the command
 * loads it only under a launcher, so that a machine with no MPI can run everything else. */
#ifndef TS_SWEEP_MPI_MODULE_H
#define TS_SWEEP_MPI_MODULE_H

#include "sweep/mpi/comm.h"

typedef struct ts_mpi_module {
    bool is_open_mpi;
    const char *(*library_path)(void);
    ts_comm_place (*start)(void);
    void (*stop)(void);          /* after the last message has left */
    void (*end_job)(int status); /* kills every rank, and does not return */

    /* Every rank calls these together. Only the first sleeps while it waits, so call it before the
     * others wherever a rank may be late. */
    void (*wait_for_all_ranks)(void);
    int (*minimum)(int mine);
    void (*broadcast)(void *bytes, int size, int from_rank);
    /* Fills rank 0's `all`, which has a buffer for each rank, with bytes in the arena. */
    void (*gather)(const ts_buffer *mine, ts_buffer *all, ts_arena *arena);

    /* These are ts_comm_send and ts_comm_poll. */
    void (*send)(int rank, ts_buffer *message);
    bool (*poll)(int *rank, ts_buffer *message);
} ts_mpi_module;

#endif
