/* What the selftest's files share. */
#ifndef TS_RUNNER_SELFTEST_PARTS_H
#define TS_RUNNER_SELFTEST_PARTS_H

#include "core/random.h"
#include "runner/selftest/selftest.h"

void ts_check_report(const ts_selftest *test, int card, const char *name, ts_check_result result,
                     const char *format, ...) TS_PRINTF(5, 6);

/* formats.c. Fails with the first conversion that is wrong, on the SIMD path in use. */
bool ts_check_formats(ts_error *error);

/* A case from the search's wide space, whose dims have a product of at most `most_work`. */
ts_case ts_draw_check_case(const ts_op *op, ts_dtype dtype, double most_work, ts_random *random);

/* card_judge.c. It clears the arena. */
bool ts_check_card_judge(const ts_selftest *test, int card, ts_pool *pool, ts_arena *arena,
                         ts_error *error);

/* mma_probes.c: small matmuls whose results hang on one rule of the tensor-core model. */

int ts_probe_count(void);
const char *ts_probe_rule(int probe);
void ts_probe_make(int probe, const ts_op *matmul, ts_dtype operands, ts_dtype accumulator,
                   ts_random *random, ts_arena *arena, ts_instance *instance);

#endif
