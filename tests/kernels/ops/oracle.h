/* Every op again, as plain loops over MPFR numbers of 256 bits, sharing nothing with kernels/ops.
 * With no noise it is the exact answer. With noise it is a kernel whose every rounding is random.
 */
#ifndef TS_TESTS_KERNELS_OPS_ORACLE_H
#define TS_TESTS_KERNELS_OPS_ORACLE_H

#include "core/random.h"
#include "kernels/ops/op.h"

typedef struct oracle_noise {
    double u;        /* each operation's result moves by up to this share of itself */
    double u_narrow; /* and attention's P, dS, saved O and per-head sums by up to this */
    uint64_t seed;
} oracle_noise;

/* Not thread-safe. */
ts_reference oracle_solve(const ts_problem *posed, oracle_noise wanted_noise, ts_arena *arena);

#endif
