#include "sweep/mpi/comm.h"

#include "core/hash.h"
#include "core/system.h"
#include "sweep/mpi/launcher.h"
#include "sweep/mpi/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

/* A process can start MPI only once, so this is global too. */
static struct {
    const ts_mpi_module *mpi; /* NULL unless MPI is running */
    bool gave_up;
    ts_comm_place place;
} comm = {.place = {0, 1, 0, 1}};

ts_comm_place ts_comm(void) {
    return comm.place;
}

typedef struct host_name {
    char text[HOST_NAME_MAX + 1];
} host_name;

static host_name this_host(void) {
    host_name host = {""};
    gethostname(host.text, HOST_NAME_MAX);
    return host;
}

static const ts_mpi_module *load_module(const char *path, ts_error *error) {
    if (access(path, F_OK) != 0) {
        ts_error_set(error, TS_BAD_INPUT,
                     "a launcher started this process, but this build has no MPI module (%s). Run "
                     "it with no launcher, or build again where Open MPI is installed",
                     path);
        return NULL;
    }
    /* The plugins that Open MPI loads may expect its symbols to be global. */
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const ts_mpi_module *module = library ? dlsym(library, "ts_mpi_exports") : NULL;
    if (!module) {
        ts_error_set(error, TS_BAD_INPUT,
                     "a launcher started this process, but MPI cannot be loaded: %s. Install Open "
                     "MPI 4 or 5 on every node, put its lib folder on LD_LIBRARY_PATH, and launch "
                     "with its mpirun or with srun --mpi=pmix",
                     dlerror());
    }
    return module;
}

static uint64_t hash_of_file(const char *path, uint64_t seed) {
    ts_buffer contents = {0};
    ts_error unused;
    ts_read_file(path, INT_MAX, &contents, &unused);
    uint64_t hash = ts_hash(contents.data, contents.size, seed);
    ts_buffer_free(&contents);
    return hash;
}

static bool check_same_build(ts_arena *arena, ts_error *error) {
    uint64_t mine =
        hash_of_file(ts_own_file(arena, "tolsweep-worker"), hash_of_file("/proc/self/exe", 0));
    uint64_t first = mine;
    comm.mpi->broadcast(&first, sizeof first, 0);
    return ts_comm_agree(mine == first || ts_fail(error, TS_BAD_INPUT,
                                                  "this is not the build of tolsweep that rank 0 "
                                                  "runs; install one build on every node"),
                         error);
}

static bool start_mpi(ts_launcher_claim claim, ts_arena *arena, ts_error *error) {
    const ts_mpi_module *mpi = load_module(ts_own_file(arena, "libtolsweep-mpi.so"), error);
    if (!mpi) {
        return ts_fail_in(error, "on %s", this_host().text);
    }
    if (mpi->is_open_mpi && !ts_launcher_suits_open_mpi(claim)) {
        return ts_fail_foreign_launcher(claim, mpi->library_path(), error);
    }
    comm.place = mpi->start();
    comm.mpi = mpi;
    if (!ts_launcher_agrees(claim, comm.place)) {
        return ts_fail_foreign_launcher(claim, mpi->library_path(), error);
    }
    return check_same_build(arena, error);
}

bool ts_comm_start(ts_error *error) {
    ts_launcher_claim claim = ts_read_launcher_claim();
    ts_arena arena = {0};
    bool fine = !claim.variable || start_mpi(claim, &arena, error);
    ts_arena_free(&arena);
    return fine;
}

void ts_comm_give_up(void) {
    comm.gave_up = true;
}

void ts_comm_stop(int status) {
    if (!comm.mpi) {
        return;
    }
    if (comm.gave_up) {
        comm.mpi->end_job(status);
    }
    comm.mpi->stop();
    comm.mpi = NULL;
}

bool ts_comm_agree(bool fine, ts_error *error) {
    if (comm.place.size == 1) {
        return fine;
    }
    comm.mpi->wait_for_all_ranks();
    int lowest = comm.mpi->minimum(fine ? INT_MAX : comm.place.rank);
    if (lowest == INT_MAX) {
        return true;
    }
    if (lowest == comm.place.rank && lowest > 0) {
        ts_error_prefix(error, "rank %d on %s", lowest, this_host().text);
    }
    comm.mpi->broadcast(error, sizeof *error, lowest);
    return false;
}

void ts_comm_broadcast(ts_buffer *bytes) {
    if (comm.place.size == 1) {
        return;
    }
    comm.mpi->wait_for_all_ranks();
    int size = (int)bytes->size;
    comm.mpi->broadcast(&size, sizeof size, 0);
    if (comm.place.rank != 0) {
        ts_buffer_clear(bytes);
        ts_buffer_grow(bytes, (size_t)size);
    }
    comm.mpi->broadcast(bytes->data, size, 0);
}

const ts_buffer *ts_comm_gather(const ts_buffer *mine, ts_arena *arena) {
    ts_buffer *all = TS_ZEROS(arena, ts_buffer, comm.place.size);
    if (comm.place.size == 1) {
        *all = (ts_buffer){ts_arena_copy_text(arena, ts_buffer_text(mine), mine->size), mine->size};
        return all;
    }
    comm.mpi->wait_for_all_ranks();
    comm.mpi->gather(mine, all, arena);
    return comm.place.rank == 0 ? all : NULL;
}

void ts_comm_send(int rank, ts_buffer *message) {
    comm.mpi->send(rank, message);
}

bool ts_comm_poll(int *rank, ts_buffer *message) {
    return comm.place.size > 1 && comm.mpi->poll(rank, message);
}
