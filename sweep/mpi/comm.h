/* The ranks of a run. Only a process's main thread may call this. With no launcher MPI is never
 * loaded, and the only rank is this process. */
#ifndef TS_SWEEP_MPI_COMM_H
#define TS_SWEEP_MPI_COMM_H

#include "core/error.h"
#include "core/memory.h"

typedef struct ts_comm_place {
    int rank, size;
    int local_rank, local_size; /* on this node */
} ts_comm_place;

ts_comm_place ts_comm(void);

/* Loads and starts MPI, if a launcher has started several ranks. Refuses a launcher from another
 * MPI, and ranks that run different builds. */
bool ts_comm_start(ts_error *error);

/* Ends MPI. If a rank was given up, it ends the whole job with this status, and does not return. */
void ts_comm_stop(int status);

/* Says that some rank no longer answers, so that stopping must not wait for it. */
void ts_comm_give_up(void);

/* Every rank calls these three together. Waiting in them costs almost no processor time. */

/* True if `fine` is on every rank. Otherwise each gets the error of the lowest that failed. */
bool ts_comm_agree(bool fine, ts_error *error);

/* Gives every rank rank 0's bytes. */
void ts_comm_broadcast(ts_buffer *bytes);

/* Gives rank 0 an array of every rank's bytes, in the arena, and the others NULL. */
const ts_buffer *ts_comm_gather(const ts_buffer *mine, ts_arena *arena);

/* Sends to another rank without waiting, and takes the buffer. Order is kept between two ranks. */
void ts_comm_send(int rank, ts_buffer *message);

/* Moves sends along, and takes one message if any has come. */
bool ts_comm_poll(int *rank, ts_buffer *message);

#endif
