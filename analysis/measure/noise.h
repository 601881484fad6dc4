/* W allows for the worst order of summation and for roundings that all agree. A kernel's order does
 * not depend on the values, so on inputs with no pattern neither can happen, and a long reduction
 * has a far smaller bound. docs/verdict.md gives the argument. Private to this folder. */
#ifndef TS_ANALYSIS_MEASURE_NOISE_H
#define TS_ANALYSIS_MEASURE_NOISE_H

#include "kernels/ops/error_bound.h"

/* Whether every input that is summed over has no outlier, offset, order or repetition. */
bool ts_inputs_are_noise(const ts_problem *problem);

/* The same, but that outliers and wide logits are allowed, as a model's activations have them. */
bool ts_inputs_are_varied(const ts_problem *problem);

/* An element's bound on such inputs. It is infinite where the argument does not apply. */
double ts_bound_on_noise(const ts_problem *problem, const ts_rounding *rounding,
                         const ts_error_bound *bound, double sigma, double reference);

#endif
