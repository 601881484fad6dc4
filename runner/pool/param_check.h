/* Whether a kernel and its cases agree on the names of its parameters. */
#ifndef TS_RUNNER_POOL_PARAM_CHECK_H
#define TS_RUNNER_POOL_PARAM_CHECK_H

#include "runner/pool/pool.h"

/* Refuses a kernel that cannot be called with the setting, which may be NULL. With `takes_all`, a
 * user's kernel must also take every parameter, or a run would vouch for settings that it never
 * had. A built-in kernel has none, and ignores them. */
bool ts_kernel_check_params(const ts_open_kernel *kernel, const char *setting, bool takes_all,
                            ts_error *error);

#endif
