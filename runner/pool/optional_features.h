/* An extra is a part of an op that many correct kernels lack, such as attention's window: an input
 * or an option that is marked so, or a dim that differs from the one that it follows. A kernel that
 * was written without it would be a `bug` on every case that has it. */
#ifndef TS_RUNNER_POOL_OPTIONAL_FEATURES_H
#define TS_RUNNER_POOL_OPTIONAL_FEATURES_H

#include "runner/pool/pool.h"

/* A bit for each dim that differs from the one that it follows. */
unsigned ts_parted_dims(const ts_problem *problem);

/* An extra that the problem needs and that a plugin's TS_TAKES does not name, or NULL. Any other
 * kernel declines for itself. */
const char *ts_extra_lacked(const ts_open_kernel *kernel, const ts_problem *problem,
                            ts_arena *arena);

/* A Python function's signature cannot say that it needs two dims to be equal. Where one failed
 * with such dims apart, this adds that, and the fix, to the assessed outcome's message. */
void ts_note_parted_dims(const ts_open_kernel *kernel, const ts_problem *problem,
                         ts_outcome *outcome, ts_arena *arena);

#endif
