/* A reference that is traced. It runs in a worker of its own, which holds one
 * case at a time, so trials are best judged one by one. The pool must stay open meanwhile. */
#ifndef TS_RUNNER_TRACED_SOLVE_H
#define TS_RUNNER_TRACED_SOLVE_H

#include "runner/traced/exchange.h"

/* Makes the trial's inputs if it has none yet, shapes its outputs, and fills its reference. */
bool ts_traced_solve(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial,
                     ts_arena *arena, ts_error *error);

/* The same for a declared op whose reference is PyTorch's. False, with the trial as it was, if the
 * reference cannot be traced or gives no fit answer. Running it plainly then tells why. */
bool ts_traced_solve_declared(ts_pool *pool, const ts_kernel_set *kernel_set, ts_trial *trial,
                              ts_arena *arena);

#endif
