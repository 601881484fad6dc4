/* Writing a file that a user named, without losing what was there. A command replaces only its own
 * kind of output. The new file takes the old one's place only once it is whole, behind any symbolic
 * link, and with the old one's mode, owner and extended attributes. */
#ifndef TS_CORE_OUTPUT_FILE_H
#define TS_CORE_OUTPUT_FILE_H

#include "core/error.h"
#include "core/memory.h"

/* Whether a file that is not empty is the caller's own kind of output. `start` holds its first
 * 64 KiB or less, followed by a zero byte. */
typedef bool ts_is_own_output(const char *path, const char *start, size_t size);

/* Refuses a path that holds anything else. `kind` is for the message: "a report". A missing or
 * empty file, a pipe and a device all pass. */
bool ts_check_replaceable(const char *path, const char *kind, ts_is_own_output *is_own,
                          ts_error *error);

/* Where a path's symbolic links lead, whether or not a file is there yet. */
const char *ts_follow_links(ts_arena *arena, const char *path);

/* A file that is being written. Write to `fd`, and then either commit it or abandon it. */
typedef struct ts_output_file {
    const char *path;
    const char *temporary; /* NULL for a pipe or a device, which is written in place */
    int fd;
} ts_output_file;

bool ts_output_file_open(ts_output_file *file, const char *path, ts_arena *arena, ts_error *error);
bool ts_output_file_commit(ts_output_file *file, ts_error *error);
void ts_output_file_abandon(ts_output_file *file);

/* The same three steps for contents that are at hand. */
bool ts_write_file(const char *path, const void *data, size_t size, ts_error *error);

/* The last step alone, for a finished temporary file that lies beside ts_follow_links(path). On
 * failure the temporary file is removed, and `path` is as it was. */
bool ts_replace_file(const char *temporary, const char *path, ts_error *error);

/* Gives a new file the permissions of `model`, if that exists, as far as this user may. */
void ts_copy_permissions(const char *model, int fd);

#endif
