/* An append-only file of checksummed frames. Whatever happens to its writer, every frame that was
 * written whole can be read back, and anything else is recognised as damage. */
#ifndef TS_CORE_FRAMED_LOG_H
#define TS_CORE_FRAMED_LOG_H

#include "core/error.h"
#include "core/memory.h"

/* How long to wait for a lock. Ranks outlive a killed launcher by a few seconds, and keep theirs.
 */
#define TS_LOCK_PATIENCE_SECONDS 10.0

typedef struct ts_framed_log {
    const char *path; /* the caller's */
    int fd;
    int64_t end;     /* of the last whole frame */
    int64_t damaged; /* bytes before `end` that belong to no whole frame */
    bool unlocked;   /* the file system has no locks, so nothing keeps a second writer out */
    bool dirty;
} ts_framed_log;

typedef bool (*ts_frame_visitor)(void *context, uint32_t kind, int64_t offset,
                                 const ts_buffer *payload, ts_error *error);

/* Opens the file to read. Its writer may still be running. */
bool ts_framed_log_open(ts_framed_log *frames, const char *path, ts_error *error);

/* Opens or creates it as its only writer, waiting up to `patience` seconds for the last one. */
bool ts_framed_log_lock(ts_framed_log *frames, const char *path, double patience, ts_error *error);

/* Visits every whole frame, and sets `end` and `damaged`. Call it before appending. */
bool ts_framed_log_scan(ts_framed_log *frames, ts_frame_visitor visit, void *context,
                        ts_error *error);

/* Reads the frame at an offset that scanning or appending gave. */
bool ts_framed_log_read(const ts_framed_log *frames, int64_t offset, ts_buffer *payload,
                        ts_error *error);

/* Writes at `end`, in place of any torn frame there. */
bool ts_framed_log_append(ts_framed_log *frames, uint32_t kind, const void *payload, size_t size,
                          ts_error *error);

/* Makes what was appended survive a power cut. */
bool ts_framed_log_sync(ts_framed_log *frames, ts_error *error);

void ts_framed_log_close(ts_framed_log *frames);

#endif
