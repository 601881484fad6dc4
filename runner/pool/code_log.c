#include "runner/pool/code_log.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool ts_code_log_open(ts_code_log *log, ts_error *error) {
    int fd = memfd_create("tolsweep-code", MFD_CLOEXEC);
    if (fd < 0) {
        return ts_fail_errno(error, TS_SYSTEM, "cannot make shared memory");
    }
    /* It must lie clear of the numbers that a worker's descriptors take. */
    *log = (ts_code_log){.fd = fcntl(fd, F_DUPFD_CLOEXEC, TS_WORKER_CODE_LOG + 1)};
    close(fd);
    return fcntl(log->fd, F_SETFL, O_APPEND) == 0 ||
           ts_fail_errno(error, TS_SYSTEM, "cannot make shared memory");
}

ts_code_list ts_code_log_read(ts_code_log *log) {
    struct stat status;
    if (fstat(log->fd, &status) != 0 || status.st_size <= log->offset) {
        return (ts_code_list){0};
    }
    int known = log->code.count;
    ts_buffer bytes = {0};
    size_t size = (size_t)(status.st_size - log->offset);
    ssize_t got = pread(log->fd, ts_buffer_grow(&bytes, size), size, log->offset);
    log->offset +=
        (int64_t)ts_code_unpack(bytes.data, (size_t)ts_max(got, 0), &log->code, &log->arena);
    ts_buffer_free(&bytes);
    /* Each new worker repeats the whole list, so a run with many crashes must not keep it all. */
    fallocate(log->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, log->offset);
    int fresh = log->code.count - known;
    return (ts_code_list){fresh, fresh > 0 ? log->code.items + known : NULL};
}

static bool ask_worker(ts_pool *pool, ts_open_kernel *kernel, const ts_code *code,
                       ts_error *error) {
    if (!ts_pool_open(pool, kernel->name, kernel->op, &kernel, error)) {
        return false;
    }
    ts_request request;
    memset(&request, 0, sizeof request);
    request.kind = TS_REQUEST_LOG_AGAIN;
    ts_code_request body = {0};
    snprintf(body.name, sizeof body.name, "%s", code->name);
    snprintf(body.path, sizeof body.path, "%s", code->path);
    ts_worker_process_send(kernel->worker, &request, sizeof request);
    ts_worker_process_send(kernel->worker, &body, sizeof body);
    char reply;
    return ts_worker_process_wait(kernel->worker, &reply, 1, 0, error) == TS_ANSWERED ||
           ts_fail_in(error, "while looking for %s", code->path);
}

bool ts_pool_log_again(ts_pool *pool, const ts_code *code, ts_error *error) {
    for (; pool; pool = pool->references) {
        for (int64_t i = 0; i < TS_LENGTH(&pool->kernels, void *); i++) {
            ts_open_kernel *kernel = TS_ITEMS(&pool->kernels, void *)[i];
            if (strcmp(kernel->name, code->kernel) == 0) {
                return ask_worker(pool, kernel, code, error);
            }
        }
    }
    return true;
}

void ts_code_log_close(ts_code_log *log) {
    if (log->fd > 0) {
        close(log->fd);
    }
    ts_arena_free(&log->arena);
    *log = (ts_code_log){0};
}
