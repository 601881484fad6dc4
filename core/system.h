/* The few things that tolsweep asks of the operating system in more than one place. */
#ifndef TS_CORE_SYSTEM_H
#define TS_CORE_SYSTEM_H

#include "core/error.h"
#include "core/memory.h"

/* Seconds on a clock that never goes back. */
double ts_now(void);

void ts_sleep(double seconds);

/* A whole file, or pipe, of at most `limit` bytes, followed by a zero byte. */
bool ts_read_file(const char *path, size_t limit, ts_buffer *contents, ts_error *error);

/* The ts_hash of a whole file. False if it cannot be read. */
bool ts_hash_file(const char *path, uint64_t *hash);

/* These go on after short transfers and signals. On failure errno is set, or 0 at end of file. */
bool ts_write_all(int fd, const void *data, size_t size);
bool ts_read_all(int fd, void *data, size_t size);

/* The folder of a path: "." for a bare name. */
const char *ts_folder_of(ts_arena *arena, const char *path);

/* The path of one of tolsweep's own programs or modules, found relative to this code's own file,
 * so that a build tree or an installed tree can be moved. */
const char *ts_own_file(ts_arena *arena, const char *name);

/* In seconds since 1970, or 0 for a file that is not there. */
double ts_modified_at(const char *path);

bool ts_same_file(const char *first, const char *second);

#endif
