#include "core/output_file.h"

#include "core/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    START_BYTES = 1 << 16,
    MOST_LINKS = 40, /* Linux's own limit, past which the open that follows fails */
    MOST_TEMPORARY_NAMES = 1000
};

/* A link in /proc, which is where /dev/stdout leads, stands for an open descriptor and not for a
 * name. So it is never followed by name. */
static bool is_in_proc(const char *path, ts_arena *arena) {
    struct statfs system;
    return statfs(ts_folder_of(arena, path), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

const char *ts_follow_links(ts_arena *arena, const char *path) {
    for (int i = 0; i < MOST_LINKS && !is_in_proc(path, arena); i++) {
        char target[PATH_MAX] = {0};
        if (readlink(path, target, sizeof target - 1) < 0) {
            break;
        }
        path = target[0] == '/'
                   ? ts_arena_format(arena, "%s", target)
                   : ts_arena_format(arena, "%s/%s", ts_folder_of(arena, path), target);
    }
    return path;
}

/* Renaming over a pipe, a device or a descriptor would destroy it. */
static bool is_written_in_place(const char *path) {
    ts_arena arena = {0};
    struct stat status;
    bool in_place = lstat(ts_follow_links(&arena, path), &status) == 0 && !S_ISREG(status.st_mode);
    ts_arena_free(&arena);
    return in_place;
}

bool ts_check_replaceable(const char *path, const char *kind, ts_is_own_output *is_own,
                          ts_error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0 || is_written_in_place(path)) {
        return true;
    }
    char start[START_BYTES + 1] = {0};
    size_t size = (size_t)ts_min(status.st_size, START_BYTES);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool readable = (fd >= 0 && ts_read_all(fd, start, size)) ||
                    ts_fail_errno(error, TS_BAD_INPUT, "%s exists, and cannot be read", path);
    if (fd >= 0) {
        close(fd);
    }
    return readable && (is_own(path, start, size) ||
                        ts_fail(error, TS_BAD_INPUT,
                                "%s exists and is not %s, so it will not be replaced; choose "
                                "another name, or delete it",
                                path, kind));
}

/* An access control list is one of these. */
static void copy_extended_attributes(const char *model, int fd) {
    ts_arena arena = {0};
    char *names = TS_TAKE(&arena, char, XATTR_LIST_MAX);
    char *value = TS_TAKE(&arena, char, XATTR_SIZE_MAX);
    ssize_t length = listxattr(model, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        ssize_t size = getxattr(model, name, value, XATTR_SIZE_MAX);
        if (size >= 0) {
            fsetxattr(fd, name, value, (size_t)size, 0);
        }
    }
    ts_arena_free(&arena);
}

void ts_copy_permissions(const char *model, int fd) {
    struct stat old;
    if (stat(model, &old) != 0) {
        return;
    }
    /* Only root can give a file away. If the group cannot be kept either, the file's new group must
     * get no more than everyone had. */
    bool keeps_group =
        fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
    mode_t mode = old.st_mode & 0777;
    copy_extended_attributes(model, fd);
    fchmod(fd, keeps_group ? mode : mode & (0707 | mode << 3));
}

/* Some file systems cannot flush, and say so with EINVAL. */
static bool flush_to_disk(const char *path, const char *permissions_model) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    if (permissions_model) {
        ts_copy_permissions(permissions_model, fd);
    }
    bool flushed = fsync(fd) == 0 || errno == EINVAL;
    int cause = errno;
    close(fd);
    errno = cause;
    return flushed;
}

bool ts_replace_file(const char *temporary, const char *path, ts_error *error) {
    ts_arena arena = {0};
    const char *target = ts_follow_links(&arena, path);
    bool replaced = flush_to_disk(temporary, target) && rename(temporary, target) == 0;
    if (replaced) {
        /* The rename must reach the disk before a caller deletes what the file replaces. */
        flush_to_disk(ts_folder_of(&arena, target), NULL);
    } else {
        ts_error_set_errno(error, TS_SYSTEM, "cannot write %s", path);
        unlink(temporary);
    }
    ts_arena_free(&arena);
    return replaced;
}

static void create_temporary(ts_output_file *file, ts_arena *arena) {
    const char *target = ts_follow_links(arena, file->path);
    /* What replaces a private file is private from its first byte. */
    mode_t mode = access(target, F_OK) == 0 ? 0600 : 0666;
    for (int i = 0; i < MOST_TEMPORARY_NAMES; i++) {
        file->temporary = ts_arena_format(arena, "%s.%d.tmp", target, (int)getpid() + i);
        file->fd = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->fd >= 0 || errno != EEXIST) {
            return;
        }
    }
}

bool ts_output_file_open(ts_output_file *file, const char *path, ts_arena *arena, ts_error *error) {
    *file = (ts_output_file){.path = path};
    if (is_written_in_place(path)) {
        file->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else {
        create_temporary(file, arena);
    }
    return file->fd >= 0 || ts_fail_errno(error, TS_BAD_INPUT, "cannot write %s", path);
}

void ts_output_file_abandon(ts_output_file *file) {
    if (file->fd >= 0) {
        close(file->fd);
    }
    if (file->temporary) {
        unlink(file->temporary);
    }
}

bool ts_output_file_commit(ts_output_file *file, ts_error *error) {
    /* A network file system may tell of a full disk only now. */
    bool closed = close(file->fd) == 0;
    file->fd = -1;
    if (!closed) {
        ts_error_set_errno(error, TS_SYSTEM, "cannot write %s", file->path);
        ts_output_file_abandon(file);
        return false;
    }
    return !file->temporary || ts_replace_file(file->temporary, file->path, error);
}

bool ts_write_file(const char *path, const void *data, size_t size, ts_error *error) {
    ts_arena arena = {0};
    ts_output_file file;
    bool fine = ts_output_file_open(&file, path, &arena, error);
    if (fine && !ts_write_all(file.fd, data, size)) {
        fine = ts_fail_errno(error, TS_SYSTEM, "cannot write %s", path);
        ts_output_file_abandon(&file);
    }
    fine = fine && ts_output_file_commit(&file, error);
    ts_arena_free(&arena);
    return fine;
}
