/* A custom op's inputs of role `code`: indices, or packed bits. These are its `derive` and its
 * `check`. */
#ifndef TS_CASES_CONFIG_CUSTOM_CODES_H
#define TS_CASES_CONFIG_CUSTOM_CODES_H

#include "kernels/ops/op.h"

/* Uniform over 0 .. below - 1, or with no limit over the dtype's range; i32's for an i64.
 * Some then take the ignored value, if the input has one. */
void ts_codes_draw(const ts_problem *problem, unsigned which, uint64_t seed, ts_arena *arena);

/* Refuses a code outside its limit, unless it is the ignored one, and any integer that fp64 cannot
 * hold. */
bool ts_codes_check(const ts_problem *problem, ts_error *error);

#endif
