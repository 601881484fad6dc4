/* The kinds of arithmetic that an op has, and so the roundings that can be blamed for its errors.
 * A built-in op says. For a custom op it follows from the shapes, and from what the probes of its
 * error bound found, so the trial must have been judged. */
#ifndef TS_RUNNER_DIAGNOSE_ARITHMETIC_H
#define TS_RUNNER_DIAGNOSE_ARITHMETIC_H

#include "runner/pool/trial.h"

bool ts_may_add_terms(const ts_trial *trial);
bool ts_may_multiply_matrices(const ts_trial *trial);

#endif
