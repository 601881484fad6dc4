#include "runner/pool/worker_process.h"

#include "core/memory_limit.h"
#include "core/system.h"
#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SMALLEST_REGION = 2 << 20,
    MOST_SPARE = 16 << 20,
    FIRST_FREE_FD = TS_WORKER_CODE_LOG + 1
};

#define LONGEST_POLL_SECONDS 0.1
/* For a worker whose socket has closed to finish dying, so that its own cause can be told. */
#define EXIT_GRACE_SECONDS 2.0
/* For the exit handlers of a worker that is no longer needed. */
#define LONGEST_EXIT_SECONDS 5.0
/* For a cancelled worker to finish the call that it is in. A user may be waiting after Ctrl-C. */
#define LAST_CALL_SECONDS 2.0
/* Compiling is outside a call's timeout, but a compiler can hang too. */
#define LONGEST_COMPILE_SECONDS 1800.0

/* Moves a descriptor clear of the numbers that the worker's will take. */
static int lifted(int fd) {
    if (fd < 0 || fd >= FIRST_FREE_FD) {
        return fd;
    }
    int high = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    close(fd);
    return high;
}

static int spawn(ts_worker_process *s, int their_socket) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* What a kernel prints must not mix with the answer on stdout. */
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, their_socket, TS_WORKER_SOCKET);
    posix_spawn_file_actions_adddup2(&files, s->region_fd, TS_WORKER_REGION);
    if (s->code_log > 0) {
        posix_spawn_file_actions_adddup2(&files, s->code_log, TS_WORKER_CODE_LOG);
    } else {
        posix_spawn_file_actions_addclose(&files, TS_WORKER_CODE_LOG);
    }
    posix_spawn_file_actions_addclosefrom_np(&files, FIRST_FREE_FD);
    if (s->folder && access(s->folder, X_OK) == 0) {
        posix_spawn_file_actions_addchdir_np(&files, s->folder);
    }
    /* Its own process group, so that it can be ended with its children and misses our signals. */
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    ts_arena arena = {0};
    int failure = posix_spawnp(&s->pid, s->command[0], &files, &attributes,
                               (char *const *)s->command, ts_child_environment(&arena));
    ts_arena_free(&arena);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

bool ts_worker_process_start(ts_worker_process *s, ts_error *error) {
    if (s->pid > 0) {
        return true;
    }
    if (s->memory_limit == 0 && !ts_memory_limit(&s->memory_limit, error)) {
        return false;
    }
    if (s->region_fd <= 0) {
        /* Nameless, so that it cannot outlive the run. Sealed, so that no kernel can shrink it. */
        s->region_fd = lifted(memfd_create("tolsweep", MFD_CLOEXEC | MFD_ALLOW_SEALING));
        if (s->region_fd < 0) {
            return ts_fail_errno(error, TS_SYSTEM, "cannot make shared memory");
        }
        fcntl(s->region_fd, F_ADD_SEALS, F_SEAL_SHRINK);
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot make a socket for a worker");
    }
    int theirs = lifted(ends[1]);
    int failure = spawn(s, theirs);
    close(theirs);
    if (failure != 0) {
        close(ends[0]);
        s->pid = 0;
        errno = failure;
        bool is_missing = failure == ENOENT || failure == EACCES || failure == ENOEXEC;
        return ts_fail_errno(error, is_missing ? TS_BAD_INPUT : TS_SYSTEM, "cannot start %s",
                             s->command[0]);
    }
    s->socket = ends[0];
    s->core = -1;
    s->exit_due = 0;
    s->generation++;
    return true;
}

bool ts_worker_process_reserve(ts_worker_process *s, size_t size, ts_error *error) {
    if (size <= s->region_size) {
        return true;
    }
    /* Spare room saves remapping. But a card's worker pins every page, so it is not free. */
    size = ts_align_up(size + (size_t)ts_min((int64_t)size / 2, MOST_SPARE), SMALLEST_REGION);
    if (ftruncate(s->region_fd, (off_t)size) != 0) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot get %s of shared memory",
                             ts_show_bytes((double)size).text);
    }
    char *region = s->region
                       ? mremap(s->region, s->region_size, size, MREMAP_MAYMOVE)
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, s->region_fd, 0);
    if (region == MAP_FAILED) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot map %s of shared memory",
                             ts_show_bytes((double)size).text);
    }
    s->region = region;
    s->region_size = size;
    return true;
}

void ts_worker_process_pin_to_core(ts_worker_process *s) {
    int core = sched_getcpu();
    if (core != s->core && core >= 0 && core < CPU_SETSIZE) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        sched_setaffinity(s->pid, sizeof one, &one);
        s->core = core;
    }
}

void ts_worker_process_send(const ts_worker_process *s, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(s->socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return;
        }
        done += sent < 0 ? 0 : (size_t)sent;
    }
}

/* It is left a zombie, so that its process group's number stays ours until it is reaped. */
static bool has_exited(const ts_worker_process *s) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)s->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

static int end_worker(ts_worker_process *s) {
    int status = 0;
    kill(-s->pid, SIGKILL);
    kill(s->pid, SIGKILL); /* in case it left its group */
    while (waitpid(s->pid, &status, 0) < 0 && errno == EINTR) {
    }
    /* LLVM's and Intel's OpenMP, which PyTorch uses, remove this only at an orderly exit. */
    char leftover[64];
    snprintf(leftover, sizeof leftover, "/dev/shm/__KMP_REGISTERED_LIB_%d_%u", s->pid, getuid());
    unlink(leftover);
    close(s->socket);
    s->pid = 0;
    return status;
}

static ts_ending cause_of_death(int status, ts_error *how) {
    if (!WIFSIGNALED(status)) {
        ts_error_set(how, TS_SYSTEM, "its process exited with status %d", WEXITSTATUS(status));
        return TS_DIED;
    }
    int cause = WTERMSIG(status);
    const char *name = sigabbrev_np(cause);
    ts_error_set(how, TS_SYSTEM, "its process was ended by SIG%s%s", name ? name : "NAL",
                 cause == SIGKILL ? ", perhaps for lack of memory" : "");
    bool from_outside = cause == SIGKILL || cause == SIGTERM || cause == SIGINT || cause == SIGHUP;
    return from_outside ? TS_KILLED : TS_DIED;
}

static int end_worker_by(ts_worker_process *s, double deadline) {
    for (double pause = 1e-4; !has_exited(s) && ts_now() < deadline;) {
        ts_sleep(pause);
        pause = fmin(pause * 1.25, 1e-2);
    }
    return end_worker(s);
}

static ts_ending bury(ts_worker_process *s, ts_error *how) {
    return cause_of_death(end_worker_by(s, ts_now() + EXIT_GRACE_SECONDS), how);
}

void ts_worker_process_dismiss(ts_worker_process *s) {
    if (s->pid > 0 && s->exit_due == 0) {
        shutdown(s->socket, SHUT_WR);
        s->exit_due = ts_now() + LONGEST_EXIT_SECONDS;
    }
}

void ts_worker_process_stop(ts_worker_process *s) {
    ts_worker_process_dismiss(s);
    if (s->pid > 0) {
        end_worker_by(s, s->exit_due);
    }
}

/* A worker in the middle of a batch exits cleanly too, if its current call returns soon. */
static void cancel_worker(ts_worker_process *s) {
    if (s->region) {
        atomic_store(&((ts_progress *)s->region)->cancelled, 1);
    }
    struct pollfd wanted = {.fd = s->socket, .events = POLLIN};
    if (poll(&wanted, 1, (int)(LAST_CALL_SECONDS * 1000)) > 0) {
        ts_worker_process_stop(s);
    } else {
        end_worker(s);
    }
}

static int64_t progress_of(const ts_worker_process *s) {
    const ts_progress *progress = (const ts_progress *)s->region;
    return progress ? (int64_t)atomic_load(&progress->current) + atomic_load(&progress->finished)
                    : 0;
}

static bool is_compiling(const ts_worker_process *s) {
    return s->region && atomic_load(&((const ts_progress *)s->region)->compiling) == 1;
}

/* Watching the memory in use suits every kernel. A limit on address space would break CUDA. */
static bool is_overgrown(ts_worker_process *s) {
    double now = ts_now();
    if (now - s->weighed_at < LONGEST_POLL_SECONDS) {
        return false;
    }
    s->weighed_at = now;
    return ts_memory_held(s->pid) > s->memory_limit;
}

/* Time is counted in polls, not read from the clock, so that a job that was suspended, worker and
 * all, does not wake up to a timeout. */
static ts_ending await_bytes(ts_worker_process *s, double timeout) {
    double slice = timeout > 0 ? fmin(timeout / 8, LONGEST_POLL_SECONDS) : LONGEST_POLL_SECONDS;
    int milliseconds = (int)ceil(slice * 1000);
    int64_t seen = progress_of(s);
    double still = 0;
    double compiling = 0;
    while (timeout == 0 || (still < timeout && compiling < LONGEST_COMPILE_SECONDS)) {
        struct pollfd wanted = {.fd = s->socket, .events = POLLIN};
        int ready = poll(&wanted, 1, milliseconds);
        if (is_overgrown(s)) {
            return TS_OVERGROWN;
        }
        if (ready > 0) {
            return TS_ANSWERED;
        }
        if (s->cancel && atomic_load(s->cancel)) {
            return TS_CANCELLED;
        }
        if (has_exited(s)) {
            return TS_DIED;
        }
        *(is_compiling(s) ? &compiling : &still) += ready == 0 ? milliseconds * 1e-3 : 0;
        int64_t now = progress_of(s);
        if (now != seen) {
            still = compiling = 0;
        }
        seen = now;
    }
    return TS_HUNG;
}

ts_ending ts_worker_process_wait(ts_worker_process *s, void *data, size_t size, double timeout,
                                 ts_error *how) {
    ts_ending ending = size > 0 ? await_bytes(s, timeout) : TS_ANSWERED;
    if (ending == TS_ANSWERED && ts_read_all(s->socket, data, size)) {
        return TS_ANSWERED;
    }
    if (ending == TS_ANSWERED || ending == TS_DIED) {
        return bury(s, how);
    }
    if (ending == TS_CANCELLED) {
        cancel_worker(s);
        ts_error_set(how, TS_SYSTEM, "stopped");
        return ending;
    }
    int status = end_worker(s);
    /* A process that crashes gives back its memory before it closes its socket, which takes time.
     */
    if (ending == TS_HUNG && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) {
        return cause_of_death(status, how);
    }
    if (ending == TS_OVERGROWN) {
        ts_error_set(
            how, TS_SYSTEM,
            "its process took more than %s of memory; TOLSWEEP_WORKER_MEMORY sets that limit",
            ts_show_bytes((double)s->memory_limit).text);
    } else if (is_compiling(s)) {
        ts_error_set(how, TS_SYSTEM, "it was still compiling after %s",
                     ts_show_duration(LONGEST_COMPILE_SECONDS).text);
    } else {
        ts_error_set(how, TS_SYSTEM, "it did not return within %s", ts_show_duration(timeout).text);
    }
    return ending;
}

void ts_worker_process_close(ts_worker_process *s) {
    ts_worker_process_stop(s);
    if (s->region) {
        munmap(s->region, s->region_size);
    }
    if (s->region_fd > 0) {
        close(s->region_fd);
    }
    s->region = NULL;
    s->region_size = 0;
    s->region_fd = 0;
}
