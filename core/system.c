#include "core/system.h"

#include "core/hash.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double ts_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void ts_sleep(double seconds) {
    struct timespec time = {.tv_sec = (time_t)seconds};
    time.tv_nsec = (long)((seconds - (double)time.tv_sec) * 1e9);
    nanosleep(&time, NULL);
}

enum {
    LONGEST_DEVICE = 64 << 20
};

static bool fail_too_large(const char *path, size_t limit, ts_error *error) {
    return ts_fail(error, TS_BAD_INPUT, "%s is larger than the limit of %zu bytes", path, limit);
}

static bool read_to_end(int fd, const char *path, size_t limit, ts_buffer *contents,
                        ts_error *error) {
    char piece[65536];
    for (;;) {
        ssize_t got = read(fd, piece, sizeof piece);
        if (got == 0) {
            ts_buffer_grow(contents, 0);
            return true;
        }
        if (got < 0 && errno != EINTR) {
            return ts_fail_errno(error, TS_BAD_INPUT, "cannot read %s", path);
        }
        ts_buffer_append(contents, piece, got < 0 ? 0 : (size_t)got);
        if (contents->size > limit) {
            return fail_too_large(path, limit, error);
        }
    }
}

bool ts_read_file(const char *path, size_t limit, ts_buffer *contents, ts_error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return ts_fail_errno(error, TS_BAD_INPUT, "cannot read %s", path);
    }
    struct stat status = {0};
    fstat(fd, &status);
    /* A device such as /dev/zero has no end, and the limit may be larger than the memory. */
    size_t most = S_ISCHR(status.st_mode) && limit > LONGEST_DEVICE ? LONGEST_DEVICE : limit;
    bool whole = (size_t)status.st_size > most ? fail_too_large(path, most, error)
                                               : read_to_end(fd, path, most, contents, error);
    close(fd);
    return whole;
}

double ts_modified_at(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    return (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
}

bool ts_same_file(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool ts_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

bool ts_read_all(int fd, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        errno = 0;
        ssize_t got = read(fd, (char *)data + done, size - done);
        if (got <= 0 && errno != EINTR) {
            return false;
        }
        done += got < 0 ? 0 : (size_t)got;
    }
    return true;
}

const char *ts_folder_of(ts_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) {
        return ".";
    }
    return slash == path ? "/" : ts_arena_copy_text(arena, path, (size_t)(slash - path));
}

const char *ts_own_file(ts_arena *arena, const char *name) {
    static const char anchor = 0;
    const char *self = "/proc/self/exe";
    Dl_info info;
    struct link_map *object = NULL;
    if (dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0]) {
        self = object->l_name; /* this code is in a shared library */
    }
    char resolved[PATH_MAX];
    const char *folder = ts_folder_of(arena, realpath(self, resolved) ? resolved : self);
    const char *beside = ts_arena_format(arena, "%s/%s", folder, name);
    if (access(beside, F_OK) == 0) {
        return beside;
    }
    return ts_arena_format(arena, "%s/lib/tolsweep/%s", ts_folder_of(arena, folder), name);
}

bool ts_hash_file(const char *path, uint64_t *hash) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        return false;
    }
    struct stat status = {0};
    fstat(fd, &status);
    size_t size = (size_t)status.st_size;
    void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    close(fd);
    if (bytes == MAP_FAILED) {
        return false;
    }
    *hash = ts_hash(bytes ? bytes : "", size, 0);
    munmap(bytes, size);
    return true;
}
