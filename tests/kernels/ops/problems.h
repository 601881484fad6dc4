/* Seeded problems for tests, built without the sweep. Everything lives in the caller's arena. */
#ifndef TS_TESTS_KERNELS_OPS_PROBLEMS_H
#define TS_TESTS_KERNELS_OPS_PROBLEMS_H

#include "core/op_operands.h"
#include "core/random.h"
#include "kernels/ops/op.h"

const ts_op *op_named(const char *name);

/* The position of a named dim or option, or -1. */
int dim_at(const ts_op *op, const char *name);
int option_at(const ts_op *op, const char *name);

/* Dims in low..high, with any options and operands. eps is never 0. */
ts_problem_spec random_spec(const ts_op *op, ts_dtype dtype, int64_t low, int64_t high,
                            ts_random *random);

/* Shapes a problem, and gives its inputs zeros. */
ts_problem empty_problem(const ts_problem_spec *spec, ts_arena *arena);

/* Values within about 3 of zero, or of `offset` for data and logits; then the derived inputs. */
ts_problem random_problem(const ts_problem_spec *spec, double offset, ts_random *random,
                          ts_arena *arena);

void derive_inputs(const ts_problem *problem, uint64_t seed, ts_arena *arena);

/* Fills a tensor by repeating the listed values. */
void repeat_values(const ts_tensor *tensor, const double *values, int count);
#define FILL(tensor, ...) \
    repeat_values(&(tensor), (const double[]){__VA_ARGS__}, TS_COUNT(((double[]){__VA_ARGS__})))

#endif
