/* Whether a suite's kernels can take the saved forward results that its cases give them. */
#ifndef TS_RUNNER_CHECK_SAVED_H
#define TS_RUNNER_CHECK_SAVED_H

#include "cases/config/config.h"
#include "runner/pool/pool.h"

/* Refuses, with the fix, a suite whose every case is `saved: given` if a kernel takes none. */
bool ts_suite_check_saved(const ts_suite *suite, ts_pool *pool, ts_error *error);

#endif
