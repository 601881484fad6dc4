/* A nameless file to which all of a rank's workers append the code that they load, as they load it.
 * So even a worker that then crashes has told of it. */
#ifndef TS_RUNNER_POOL_CODE_LOG_H
#define TS_RUNNER_POOL_CODE_LOG_H

#include "core/code_list.h"
#include "runner/pool/pool.h"

/* One thread reads it at a time. */
typedef struct ts_code_log {
    int fd;
    int64_t offset;    /* of the first entry that has not been read */
    ts_code_list code; /* all that has been read, without repeats */
    ts_arena arena;
} ts_code_log;

bool ts_code_log_open(ts_code_log *log, ts_error *error);

/* Returns the entries that are new since the last call. They last as long as the log. */
ts_code_list ts_code_log_read(ts_code_log *log);

/* Has the kernel's worker log the version of this code that it would load now. A kernel that is not
 * open in the pool logs nothing. */
bool ts_pool_log_again(ts_pool *pool, const ts_code *code, ts_error *error);

/* A zeroed log may be closed too. */
void ts_code_log_close(ts_code_log *log);

#endif
