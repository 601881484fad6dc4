/* How much memory a worker may hold, and how much it does, so that a runaway one can be ended. */
#ifndef TS_CORE_MEMORY_LIMIT_H
#define TS_CORE_MEMORY_LIMIT_H

#include "core/error.h"

#include <sys/types.h>

/* What the machine, or this job's cgroup, has. */
int64_t ts_memory_total(void);

/* TOLSWEEP_WORKER_MEMORY, or else half of that. */
bool ts_memory_limit(int64_t *bytes, ts_error *error);

/* A process's resident bytes, less those of files and shared memory. 0 if that is not known. */
int64_t ts_memory_held(pid_t pid);

#endif
