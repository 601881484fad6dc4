/* Every call of MPI. None is checked, because MPI ends the job when one fails. */
#include "sweep/mpi/module.h"

#include "core/system.h"

#include <dlfcn.h>
#include <mpi.h>

enum {
    MESSAGE_TAG = 1
};

/* MPI's own waits spin on a whole core, which a job could use. */
#define WAIT_SECONDS 0.0005

typedef struct pending_send {
    MPI_Request request;
    ts_buffer message;
} pending_send;

static ts_buffer pending; /* of pending_send */

static const char *library_path(void) {
    Dl_info library = {.dli_fname = "MPI"};
    dladdr((void *)MPI_Init_thread, &library);
    return library.dli_fname;
}

static ts_comm_place start(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    ts_comm_place place;
    MPI_Comm node;
    MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &place.size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &place.local_rank);
    MPI_Comm_size(node, &place.local_size);
    MPI_Comm_free(&node);
    return place;
}

/* Moves sends along, and says whether some have not yet left. */
static bool advance_sends(void) {
    pending_send *sends = TS_ITEMS(&pending, pending_send);
    int64_t kept = 0;
    for (int64_t i = 0; i < TS_LENGTH(&pending, pending_send); i++) {
        int done;
        MPI_Test(&sends[i].request, &done, MPI_STATUS_IGNORE);
        if (done) {
            ts_buffer_free(&sends[i].message);
        } else {
            sends[kept++] = sends[i];
        }
    }
    pending.size = (size_t)kept * sizeof(pending_send);
    return kept > 0;
}

static void stop(void) {
    while (advance_sends()) {
        ts_sleep(WAIT_SECONDS);
    }
    ts_buffer_free(&pending);
    MPI_Finalize();
}

static void end_job(int status) {
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void wait_for_all_ranks(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
        ts_sleep(WAIT_SECONDS);
    }
}

static int minimum(int mine) {
    int lowest;
    MPI_Allreduce(&mine, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return lowest;
}

static void broadcast(void *bytes, int size, int from_rank) {
    MPI_Bcast(bytes, size, MPI_BYTE, from_rank, MPI_COMM_WORLD);
}

static void gather(const ts_buffer *mine, ts_buffer *all, ts_arena *arena) {
    int count;
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    int size = (int)mine->size;
    int *sizes = TS_ZEROS(arena, int, count);
    int *starts = TS_ZEROS(arena, int, count + 1);
    MPI_Gather(&size, 1, MPI_INT, sizes, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) {
        starts[i + 1] = starts[i] + sizes[i] + 1; /* with a zero byte, as any buffer has */
    }
    char *bytes = TS_ZEROS(arena, char, starts[count]);
    MPI_Gatherv(mine->data, size, MPI_BYTE, bytes, sizes, starts, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) {
        all[i] = (ts_buffer){bytes + starts[i], (size_t)sizes[i]};
    }
}

static void send_message(int rank, ts_buffer *message) {
    pending_send *send = TS_PUSH(&pending, pending_send);
    send->message = *message;
    *message = (ts_buffer){0};
    MPI_Isend(send->message.data, (int)send->message.size, MPI_BYTE, rank, MESSAGE_TAG,
              MPI_COMM_WORLD, &send->request);
    /* advance_sends completes it. NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker) */
}

static bool poll_messages(int *rank, ts_buffer *message) {
    advance_sends();
    int arrived;
    MPI_Status status;
    /* A probe that finds nothing still brings in what waits on the network, so ask twice. */
    for (int tries = 0; tries < 2; tries++) {
        MPI_Iprobe(MPI_ANY_SOURCE, MESSAGE_TAG, MPI_COMM_WORLD, &arrived, &status);
        if (arrived) {
            int size;
            MPI_Get_count(&status, MPI_BYTE, &size);
            ts_buffer_clear(message);
            *rank = status.MPI_SOURCE;
            MPI_Recv(ts_buffer_grow(message, (size_t)size), size, MPI_BYTE, *rank, MESSAGE_TAG,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            return true;
        }
    }
    return false;
}

const ts_mpi_module ts_mpi_exports = {
#ifdef OPEN_MPI
    .is_open_mpi = true,
#endif
    .library_path = library_path,
    .start = start,
    .stop = stop,
    .end_job = end_job,
    .wait_for_all_ranks = wait_for_all_ranks,
    .minimum = minimum,
    .broadcast = broadcast,
    .gather = gather,
    .send = send_message,
    .poll = poll_messages,
};
