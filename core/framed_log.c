#include "core/framed_log.h"

#include "core/hash.h"
#include "core/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_POLL_SECONDS 0.05

static const char magic[8] = {'\x89', 'T', 'S', 'W', 'E', 'E', 'P', '\n'};

typedef struct frame_head {
    char magic[8];
    uint32_t kind;
    uint32_t size;
    uint64_t checksum; /* of the payload, seeded with the kind and the size */
} frame_head;

typedef enum reading {
    WHOLE,
    DAMAGED,
    UNREADABLE /* the system failed, which says nothing about the bytes */
} reading;

static uint64_t checksum_of(const frame_head *head, const void *payload) {
    return ts_hash(payload, head->size, (uint64_t)head->kind << 32 | head->size);
}

bool ts_framed_log_open(ts_framed_log *frames, const char *path, ts_error *error) {
    *frames = (ts_framed_log){.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    return frames->fd >= 0 || ts_fail_errno(error, TS_BAD_INPUT, "cannot read %s", path);
}

/* The last writer may have deleted the file while this one waited for its lock. */
static bool still_has_its_name(const ts_framed_log *frames) {
    struct stat held;
    struct stat named;
    return fstat(frames->fd, &held) == 0 && stat(frames->path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool ts_framed_log_lock(ts_framed_log *frames, const char *path, double patience, ts_error *error) {
    double deadline = ts_now() + patience;
    for (;;) {
        *frames =
            (ts_framed_log){.path = path, .fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
        if (frames->fd < 0) {
            ts_fault fault = errno == ENOSPC || errno == EDQUOT ? TS_SYSTEM : TS_BAD_INPUT;
            return ts_fail_errno(error, fault, "cannot write %s", path);
        }
        bool locked = flock(frames->fd, LOCK_EX | LOCK_NB) == 0;
        frames->unlocked = !locked && errno != EWOULDBLOCK && errno != EINTR;
        if (frames->unlocked || (locked && still_has_its_name(frames))) {
            return true;
        }
        ts_framed_log_close(frames);
        if (ts_now() > deadline) {
            return ts_fail(error, TS_BAD_INPUT,
                           "another run is writing %s; wait for it, or choose another output",
                           path);
        }
        ts_sleep(LOCK_POLL_SECONDS);
    }
}

static reading read_at(int fd, int64_t offset, void *data, size_t size) {
    if (lseek(fd, offset, SEEK_SET) < 0) {
        return UNREADABLE;
    }
    if (ts_read_all(fd, data, size)) {
        return WHOLE;
    }
    return errno == 0 ? DAMAGED : UNREADABLE;
}

static reading read_frame(int fd, int64_t offset, int64_t file_size, frame_head *head,
                          ts_buffer *payload) {
    reading state = read_at(fd, offset, head, sizeof *head);
    if (state != WHOLE) {
        return state;
    }
    offset += (int64_t)sizeof *head;
    if (memcmp(head->magic, magic, sizeof magic) != 0 || head->size > file_size - offset) {
        return DAMAGED;
    }
    ts_buffer_clear(payload);
    state = read_at(fd, offset, ts_buffer_grow(payload, head->size), head->size);
    return state == WHOLE && checksum_of(head, payload->data) != head->checksum ? DAMAGED : state;
}

/* The next place after `offset` where a frame may start, or else the end of the file. */
static int64_t next_magic(int fd, int64_t offset, int64_t file_size) {
    char window[65536];
    int64_t step = (int64_t)(sizeof window - sizeof magic);
    for (offset++; offset < file_size; offset += step) {
        size_t size = (size_t)ts_min((int64_t)sizeof window, file_size - offset);
        if (read_at(fd, offset, window, size) != WHOLE) {
            return offset;
        }
        const char *found = memmem(window, size, magic, sizeof magic);
        if (found) {
            return offset + (found - window);
        }
    }
    return file_size;
}

/* A file that is cut short or zeroed inside its first frame is still ours. */
static bool begins_as_frames(int fd, int64_t file_size) {
    static const char zeros[sizeof magic];
    char start[sizeof magic] = {0};
    size_t size = (size_t)ts_min(sizeof magic, file_size);
    return read_at(fd, 0, start, size) == WHOLE &&
           (memcmp(start, magic, size) == 0 || memcmp(start, zeros, size) == 0);
}

bool ts_framed_log_scan(ts_framed_log *frames, ts_frame_visitor visit, void *context,
                        ts_error *error) {
    struct stat status;
    if (fstat(frames->fd, &status) != 0) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot read %s", frames->path);
    }
    ts_buffer payload = {0};
    bool fine = true;
    for (int64_t offset = 0; fine && offset < status.st_size;) {
        frame_head head;
        reading state = read_frame(frames->fd, offset, status.st_size, &head, &payload);
        if (state == UNREADABLE) {
            fine = ts_fail_errno(error, TS_SYSTEM, "cannot read %s", frames->path);
        } else if (state == DAMAGED) {
            offset = next_magic(frames->fd, offset, status.st_size);
        } else {
            fine = visit(context, head.kind, offset, &payload, error);
            frames->damaged += offset - frames->end;
            offset = frames->end = offset + (int64_t)sizeof head + head.size;
        }
    }
    ts_buffer_free(&payload);
    if (fine && frames->end == 0 && !begins_as_frames(frames->fd, status.st_size)) {
        return ts_fail(error, TS_BAD_INPUT, "%s is not a tolsweep journal; move it away",
                       frames->path);
    }
    return fine;
}

bool ts_framed_log_read(const ts_framed_log *frames, int64_t offset, ts_buffer *payload,
                        ts_error *error) {
    frame_head head;
    reading state = read_frame(frames->fd, offset, frames->end, &head, payload);
    if (state == UNREADABLE) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot read %s", frames->path);
    }
    return state == WHOLE ||
           ts_fail(error, TS_SYSTEM, "%s changed while it was open; run the same command again",
                   frames->path);
}

bool ts_framed_log_append(ts_framed_log *frames, uint32_t kind, const void *payload, size_t size,
                          ts_error *error) {
    if (size > UINT32_MAX) {
        return ts_fail(error, TS_INTERNAL, "a frame of %zu bytes is too large", size);
    }
    frame_head head = {.kind = kind, .size = (uint32_t)size};
    memcpy(head.magic, magic, sizeof magic);
    head.checksum = checksum_of(&head, payload);
    bool torn = lseek(frames->fd, 0, SEEK_END) != frames->end;
    if ((torn && ftruncate(frames->fd, frames->end) != 0) ||
        lseek(frames->fd, frames->end, SEEK_SET) < 0 ||
        !ts_write_all(frames->fd, &head, sizeof head) || !ts_write_all(frames->fd, payload, size)) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot write %s", frames->path);
    }
    frames->end += (int64_t)(sizeof head + size);
    frames->dirty = true;
    return true;
}

bool ts_framed_log_sync(ts_framed_log *frames, ts_error *error) {
    if (frames->dirty && fdatasync(frames->fd) != 0 && errno != EINVAL) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot write %s", frames->path);
    }
    frames->dirty = false;
    return true;
}

void ts_framed_log_close(ts_framed_log *frames) {
    if (frames->fd >= 0) {
        close(frames->fd);
    }
    frames->fd = -1;
}
