#include "kernels/worker/loaded_code.h"

#include "core/code_list.h"
#include "core/hash.h"
#include "core/system.h"
#include "core/text.h"
#include "kernels/worker/protocol.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_LIBRARIES = 4096 /* that are remembered; any more are only logged again */
};

/* Nothing here allocates, since it also runs in a signal handler, when the heap may be ruined. */
static struct {
    char kernel[TS_WIRE_TEXT]; /* empty while nothing is logged */
    char folder[PATH_MAX];     /* the config's, with a slash at its end */
    char own_folder[PATH_MAX];
    struct timespec started;
    unsigned long long loads; /* the dynamic linker's count, when the libraries were last listed */
    int library_count;
    uint64_t libraries[MOST_LIBRARIES]; /* a hash of each one's name */
} state;

static const char *shortened(const char *path) {
    const char *inside = ts_after(path, state.folder);
    return inside ? inside : path;
}

static struct iovec field(const char *text) {
    return (struct iovec){(void *)text, strlen(text) + 1};
}

void ts_log_code(const char *name, const char *path, const char *version) {
    if (!state.kernel[0]) {
        return;
    }
    /* The kernel may have left the config's folder. */
    char whole[2 * PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", path[0] == '/' ? "" : state.folder, path);
    char digits[17];
    uint64_t hash;
    if (!version && ts_hash_file(whole, &hash)) {
        snprintf(digits, sizeof digits, "%016" PRIx64, hash);
        version = digits;
    }
    /* A file outside the config's folder may be one that another host has, or a temporary one. A
     * library may be one that the kernel builds when it is missing. */
    if (!version && (shortened(whole) == whole || strstr(strrchr(whole, '/'), ".so"))) {
        return;
    }
    char by_path[sizeof whole + sizeof TS_CODE_FILE];
    snprintf(by_path, sizeof by_path, TS_CODE_FILE "%s", shortened(whole));
    struct iovec entry[] = {field(state.kernel),
                            field(ts_after(name, TS_CODE_FILE) ? by_path : name),
                            field(version ? version : TS_CODE_MISSING), field(shortened(whole))};
    /* One write, so that two workers' entries cannot interleave. */
    if (writev(TS_WORKER_CODE_LOG, entry, TS_COUNT(entry)) < 0) {
        _exit(EXIT_FAILURE); /* going on would give results of unknown code */
    }
}

static bool is_under_variable(const char *path, const char *variable) {
    const char *folder = getenv(variable);
    return folder && folder[0] && ts_after(path, folder);
}

static bool is_new(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mtim.tv_sec != state.started.tv_sec
                                            ? status.st_mtim.tv_sec > state.started.tv_sec
                                            : status.st_mtim.tv_nsec > state.started.tv_nsec);
}

/* What these hold is named by a hash of its source, or is made afresh by each process. */
bool ts_is_compiler_cache(const char *path) {
    bool is_temporary = ts_after(path, "/tmp/") || is_under_variable(path, "TMPDIR");
    return strstr(path, "/.triton/") || strstr(path, "/torchinductor_") ||
           is_under_variable(path, "TRITON_CACHE_DIR") ||
           is_under_variable(path, "TORCHINDUCTOR_CACHE_DIR") ||
           (is_temporary && shortened(path) == path && is_new(path));
}

/* The operating system's libraries differ from node to node, as a card's driver does. Python's own,
 * and a package's, are covered by their versions. */
static bool is_users_library(const char *path) {
    static const char *const system_folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};
    for (int i = 0; i < TS_COUNT(system_folders); i++) {
        if (ts_after(path, system_folders[i])) {
            return false;
        }
    }
    bool is_packaged = strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
    return !ts_after(path, state.own_folder) && !strstr(path, "/lib-dynload/") &&
           !ts_is_compiler_cache(path) && !(is_packaged && !ts_after(state.kernel, "plugin:"));
}

static bool is_first_sight(const char *text) {
    uint64_t hash = ts_hash(text, strlen(text), 0);
    for (int i = 0; i < state.library_count; i++) {
        if (state.libraries[i] == hash) {
            return false;
        }
    }
    if (state.library_count < MOST_LIBRARIES) {
        state.libraries[state.library_count++] = hash;
    }
    return true;
}

/* Libraries that calls load come in no fixed order, and two may share a file name, so those go by
 * their paths. */
static int log_library(struct dl_phdr_info *library, size_t size, void *at_open) {
    (void)size;
    const char *base = strrchr(library->dlpi_name, '/');
    char path[PATH_MAX];
    if (!base || !is_first_sight(library->dlpi_name) || !realpath(library->dlpi_name, path) ||
        !is_users_library(path)) {
        return 0;
    }
    char name[sizeof TS_CODE_LIBRARY + NAME_MAX];
    snprintf(name, sizeof name, TS_CODE_LIBRARY "%s", base + 1);
    /* The path that was asked for may be a link, which can be pointed at another build. */
    char here[PATH_MAX];
    char asked[2 * PATH_MAX];
    const char *given = library->dlpi_name + (ts_after(library->dlpi_name, "./") ? 2 : 0);
    bool is_relative = given[0] != '/' && getcwd(here, sizeof here);
    snprintf(asked, sizeof asked, "%s%s%s", is_relative ? here : "", is_relative ? "/" : "", given);
    ts_log_code(*(const bool *)at_open && is_first_sight(name) ? name : TS_CODE_FILE, asked, NULL);
    return 0;
}

static int count_loads(struct dl_phdr_info *library, size_t size, void *loads) {
    (void)size;
    *(unsigned long long *)loads = library->dlpi_adds;
    return 1;
}

void ts_log_libraries(bool at_open) {
    unsigned long long loads = state.loads;
    if (state.kernel[0] && dl_iterate_phdr(count_loads, &loads) && loads != state.loads) {
        state.loads = loads;
        dl_iterate_phdr(log_library, &at_open);
    }
}

/* The call that crashes may be the one that loaded the library at fault. */
static void log_and_die(int signal_number) {
    ts_log_libraries(false);
    raise(signal_number);
}

static void catch_crashes(void) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_handler = log_and_die, .sa_flags = SA_RESETHAND | SA_NODEFER};
    for (int i = 0; i < TS_COUNT(fatal); i++) {
        struct sigaction present;
        if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL) {
            sigaction(fatal[i], &action, NULL);
        }
    }
}

static void set_folder(char *folder, const char *path) {
    if (realpath(path, folder)) {
        size_t length = strlen(folder);
        snprintf(folder + length, PATH_MAX - length, "%s", length > 1 ? "/" : "");
    }
}

void ts_start_logging_code(const char *kernel) {
    if (state.kernel[0]) {
        return;
    }
    fcntl(TS_WORKER_CODE_LOG, F_SETFD, FD_CLOEXEC);
    snprintf(state.kernel, sizeof state.kernel, "%s", kernel);
    ts_arena arena = {0};
    set_folder(state.folder, ".");
    set_folder(state.own_folder, ts_folder_of(&arena, ts_own_file(&arena, "tolsweep-worker")));
    ts_arena_free(&arena);
    clock_gettime(CLOCK_REALTIME_COARSE, &state.started);
    catch_crashes();
}
