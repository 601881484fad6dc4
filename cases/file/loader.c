#include "cases/file/loader.h"

#include "core/json.h"
#include "core/memory_limit.h"
#include "core/system.h"
#include "core/text.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 100,
    /* Enough to import PyTorch from a slow network disk. A large file gets more, by its size. */
    PATIENCE_SECONDS = 300,
    SLOWEST_BYTES_PER_SECOND = 10 << 20,
    LONGEST_HEADER = 100 << 20
};

static struct {
    pthread_mutex_t lock;
    pid_t pid; /* 0 while none is running */
    int socket;
    bool stops_at_exit;
} loader = {PTHREAD_MUTEX_INITIALIZER};

/* One file's trip to the loader and back. */
typedef struct exchange {
    int64_t memory_limit;
    /* Time is counted in polls, so that a job that was suspended does not wake up to a timeout. */
    double patience, waited;
    ts_error *error;
} exchange;

static const char *interpreter(void) {
    const char *python = getenv("TOLSWEEP_PYTHON");
    return python && python[0] ? python : "python3";
}

static void stop(void) {
    if (loader.pid > 0) {
        kill(-loader.pid, SIGKILL);
        while (waitpid(loader.pid, NULL, 0) < 0 && errno == EINTR) {
        }
        close(loader.socket);
        loader.pid = 0;
    }
}

/* A loader that is busy, or whose command is killed, ends itself when the socket closes. */
static void stop_if_idle(void) {
    if (pthread_mutex_trylock(&loader.lock) == 0) {
        stop();
        pthread_mutex_unlock(&loader.lock);
    }
}

/* It has its own process group, so that Ctrl-C reaches only the command. */
static int spawn(int their_socket, pid_t *pid) {
    ts_arena arena = {0};
    const char *command[] = {interpreter(),
                             ts_own_file(&arena, "python/tolsweep/loader/__main__.py"), NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, their_socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure =
        posix_spawnp(pid, command[0], &files, &attributes, (char *const *)command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    ts_arena_free(&arena);
    return failure;
}

static bool start(ts_error *error) {
    int ends[2];
    pid_t pid;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot make a socket");
    }
    int failure = spawn(ends[1], &pid);
    close(ends[1]);
    if (failure != 0) {
        close(ends[0]);
        return ts_fail(error, TS_BAD_INPUT,
                       "reading it needs Python, and %s cannot be started (%s); set "
                       "TOLSWEEP_PYTHON to a Python interpreter, or save as safetensors",
                       interpreter(), strerror(failure));
    }
    loader.pid = pid;
    loader.socket = ends[0];
    loader.stops_at_exit = loader.stops_at_exit || atexit(stop_if_idle) == 0;
    return true;
}

static bool await(exchange *trip, short event) {
    struct pollfd wanted = {loader.socket, event};
    while (poll(&wanted, 1, POLL_MILLISECONDS) <= 0) {
        trip->waited += POLL_MILLISECONDS * 1e-3;
        if (trip->waited > trip->patience) {
            return ts_fail(trip->error, TS_SYSTEM, "%s had not read it after %s", interpreter(),
                           ts_show_duration(trip->patience).text);
        }
        if (ts_memory_held(loader.pid) > trip->memory_limit) {
            return ts_fail(trip->error, TS_BAD_INPUT,
                           "reading it took more than %s of memory; TOLSWEEP_WORKER_MEMORY sets "
                           "that limit",
                           ts_show_bytes((double)trip->memory_limit).text);
        }
    }
    return true;
}

/* POLLOUT sends the bytes, and POLLIN receives them. */
static bool transfer(exchange *trip, short event, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        if (!await(trip, event)) {
            return false;
        }
        char *rest = (char *)data + done;
        ssize_t moved = event == POLLIN
                            ? recv(loader.socket, rest, size - done, MSG_DONTWAIT)
                            : send(loader.socket, rest, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved == 0 || (moved < 0 && errno != EINTR && errno != EAGAIN)) {
            return ts_fail(trip->error, TS_BAD_INPUT,
                           "%s ended while reading it. The file is damaged, or that interpreter "
                           "is; TOLSWEEP_PYTHON names another",
                           interpreter());
        }
        done += moved < 0 ? 0 : (size_t)moved;
    }
    return true;
}

static bool receive_frame(exchange *trip, uint64_t limit, ts_buffer *frame) {
    uint64_t size;
    ts_buffer_clear(frame);
    return transfer(trip, POLLIN, &size, sizeof size) &&
           (size <= limit || ts_fail(trip->error, TS_BAD_INPUT, "it holds too much")) &&
           transfer(trip, POLLIN, ts_buffer_grow(frame, size), size);
}

/* Leaves the safetensors in `contents`, unless `answer` has an error. */
static bool ask(exchange *trip, ts_buffer *contents, json_t **answer) {
    uint64_t limit = (uint64_t)ts_min(trip->memory_limit, TS_LARGEST_TENSOR_FILE);
    uint64_t request[] = {limit, contents->size};
    if (!transfer(trip, POLLOUT, request, sizeof request) ||
        !transfer(trip, POLLOUT, contents->data, contents->size)) {
        return false;
    }
    ts_buffer_free(contents);
    if (!receive_frame(trip, LONGEST_HEADER, contents)) {
        return false;
    }
    *answer = json_loadb(contents->data, contents->size, 0, NULL);
    return json_object_get(*answer, "error") ||
           receive_frame(trip, limit + LONGEST_HEADER, contents);
}

static bool read_answer(const json_t *answer, const ts_buffer *contents, ts_arena *arena,
                        ts_safetensors *file, ts_error *error) {
    const char *refusal = ts_json_text_at(answer, "error");
    if (refusal) {
        return ts_fail(error, TS_BAD_INPUT, "%s", refusal);
    }
    if (!ts_safetensors_parse(contents, arena, file, error)) {
        return false;
    }
    const json_t *unusable = json_object_get(answer, "unusable");
    for (int i = 0; i < file->tensor_count; i++) {
        const char *why = ts_json_text_at(unusable, file->tensors[i].name);
        file->unusable[i] = why ? ts_arena_format(arena, "%s", why) : file->unusable[i];
    }
    return true;
}

bool ts_loader_convert(ts_buffer *contents, ts_arena *arena, ts_safetensors *file,
                       ts_error *error) {
    exchange trip = {.patience =
                         PATIENCE_SECONDS + (double)contents->size / SLOWEST_BYTES_PER_SECOND,
                     .error = error};
    if (!ts_memory_limit(&trip.memory_limit, error)) {
        return false;
    }
    json_t *answer = NULL;
    pthread_mutex_lock(&loader.lock);
    bool answered = (loader.pid > 0 || start(error)) && ask(&trip, contents, &answer);
    if (!answered) {
        stop();
    }
    pthread_mutex_unlock(&loader.lock);
    bool read = answered && read_answer(answer, contents, arena, file, error);
    json_decref(answer);
    return read;
}
