/* Problems of any op with random inputs, and their operands in any layout. */
#ifndef TS_TESTS_KERNELS_FUSED_PROBLEMS_H
#define TS_TESTS_KERNELS_FUSED_PROBLEMS_H

#include "core/random.h"
#include "kernels/ops/op.h"
#include "tests/kernels/fused/calls.h"

/* Awkward lengths (0, 1, odd, one past a tile), any options, and any optional operands. */
ts_problem_spec draw_spec(const ts_op *op, ts_dtype dtype, ts_random *random);

/* Inputs lie in (-2, 2), and masks hold -inf too. */
ts_problem fill_problem(const ts_problem_spec *spec, ts_random *random);

/* The problem's inputs, with fresh dense outputs. */
operands dense_operands(const ts_problem *problem);

/* The same values, with the axes of each operand in any order and NaN between inputs' elements. */
operands scattered_operands(const ts_problem *problem, ts_random *random);

/* The op, dtype and dims, for a failure's message. */
const char *show_problem(const ts_problem *problem);

#endif
