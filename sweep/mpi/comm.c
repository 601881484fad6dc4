#include "sweep/mpi/comm.h"

#include "core/hash.h"
#include "core/system.h"

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MESSAGE_TAG = 1
};

/* MPI's own waits spin on a whole core, which a job could use. */
#define WAIT_SECONDS 0.0005

typedef struct pending_send {
    MPI_Request request;
    ts_buffer message;
} pending_send;

/* MPI is one a process, and so is this. */
static struct {
    bool started;
    bool gave_up;
    ts_comm_place place;
    ts_buffer sends; /* of pending_send */
} comm = {.place = {0, 1, 0, 1}};

ts_comm_place ts_comm(void) {
    return comm.place;
}

/* How many ranks a launcher says that it started: 0 with no launcher, -1 when it does not say.
 * SLURM_PROCID is no sign, since sbatch sets it without starting any ranks. */
static long launched_size(const char **variable) {
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < TS_COUNT(sizes); i++) {
        const char *value = getenv(sizes[i]);
        if (value) {
            *variable = sizes[i];
            return strtol(value, NULL, 10);
        }
    }
    return getenv("PMIX_RANK") ? -1 : 0;
}

static uint64_t hash_of_file(const char *path, uint64_t seed) {
    ts_buffer contents = {0};
    ts_error unused;
    ts_read_file(path, INT_MAX, &contents, &unused);
    uint64_t hash = ts_hash(contents.data, contents.size, seed);
    ts_buffer_free(&contents);
    return hash;
}

static bool check_same_build(ts_error *error) {
    ts_arena arena = {0};
    uint64_t mine =
        hash_of_file(ts_own_file(&arena, "tolsweep-worker"), hash_of_file("/proc/self/exe", 0));
    ts_arena_free(&arena);
    uint64_t first = mine;
    MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return ts_comm_agree(mine == first || ts_fail(error, TS_BAD_INPUT,
                                                  "this is not the build of tolsweep that rank 0 "
                                                  "runs; install one build on every node"),
                         error);
}

static bool fail_foreign_launcher(const char *variable, long size, ts_error *error) {
    return ts_fail(error, TS_BAD_INPUT,
                   "%s says that there are %ld ranks, but the MPI that tolsweep was built with "
                   "cannot reach them; launch with that MPI's own mpirun, or with srun --mpi=pmix",
                   variable, size);
}

bool ts_comm_start(ts_error *error) {
    const char *variable = "";
    long size = launched_size(&variable);
    if (size == 0 || size == 1) {
        return true;
    }
#ifdef OPEN_MPI
    /* Open MPI would abort in MPI_Init, or start each copy as rank 0 of 1. */
    if (!getenv("PMIX_RANK") && strcmp(variable, "PMI_SIZE") == 0 && !getenv("SLURM_JOB_ID")) {
        return fail_foreign_launcher(variable, size, error);
    }
#endif
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    comm.started = true;
    MPI_Comm node;
    MPI_Comm_rank(MPI_COMM_WORLD, &comm.place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &comm.place.size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &comm.place.local_rank);
    MPI_Comm_size(node, &comm.place.local_size);
    MPI_Comm_free(&node);
    if (size > 0 && size != comm.place.size) {
        return fail_foreign_launcher(variable, size, error);
    }
    return check_same_build(error);
}

/* Moves sends along, and says whether some have not yet left. */
static bool advance_sends(void) {
    pending_send *sends = TS_ITEMS(&comm.sends, pending_send);
    int64_t kept = 0;
    for (int64_t i = 0; i < TS_LENGTH(&comm.sends, pending_send); i++) {
        int done;
        MPI_Test(&sends[i].request, &done, MPI_STATUS_IGNORE);
        if (done) {
            ts_buffer_free(&sends[i].message);
        } else {
            sends[kept++] = sends[i];
        }
    }
    comm.sends.size = (size_t)kept * sizeof(pending_send);
    return kept > 0;
}

void ts_comm_give_up(void) {
    comm.gave_up = true;
}

void ts_comm_stop(int status) {
    if (!comm.started) {
        return;
    }
    if (comm.gave_up) {
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    while (advance_sends()) {
        ts_sleep(WAIT_SECONDS);
    }
    ts_buffer_free(&comm.sends);
    MPI_Finalize();
    comm.started = false;
}

static void wait_for_all_ranks(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
        ts_sleep(WAIT_SECONDS);
    }
}

bool ts_comm_agree(bool fine, ts_error *error) {
    if (comm.place.size == 1) {
        return fine;
    }
    wait_for_all_ranks();
    int mine = fine ? INT_MAX : comm.place.rank;
    int lowest;
    MPI_Allreduce(&mine, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (lowest == INT_MAX) {
        return true;
    }
    if (lowest == comm.place.rank && lowest > 0) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, HOST_NAME_MAX);
        ts_error_prefix(error, "rank %d on %s", lowest, host);
    }
    MPI_Bcast(error, sizeof *error, MPI_BYTE, lowest, MPI_COMM_WORLD);
    return false;
}

void ts_comm_broadcast(ts_buffer *bytes) {
    if (comm.place.size == 1) {
        return;
    }
    wait_for_all_ranks();
    int size = (int)bytes->size;
    MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (comm.place.rank != 0) {
        ts_buffer_clear(bytes);
        ts_buffer_grow(bytes, (size_t)size);
    }
    MPI_Bcast(bytes->data, size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

const ts_buffer *ts_comm_gather(const ts_buffer *mine, ts_arena *arena) {
    int count = comm.place.size;
    ts_buffer *all = TS_ZEROS(arena, ts_buffer, count);
    if (count == 1) {
        *all = (ts_buffer){ts_arena_copy_text(arena, ts_buffer_text(mine), mine->size), mine->size};
        return all;
    }
    wait_for_all_ranks();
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
    return comm.place.rank == 0 ? all : NULL;
}

void ts_comm_send(int rank, ts_buffer *message) {
    pending_send *send = TS_PUSH(&comm.sends, pending_send);
    send->message = *message;
    *message = (ts_buffer){0};
    MPI_Isend(send->message.data, (int)send->message.size, MPI_BYTE, rank, MESSAGE_TAG,
              MPI_COMM_WORLD, &send->request);
    /* advance_sends completes it. NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker) */
}

bool ts_comm_poll(int *rank, ts_buffer *message) {
    if (comm.place.size == 1) {
        return false;
    }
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
