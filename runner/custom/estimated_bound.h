/* The error bound of a custom op, estimated from its reference. */
#ifndef TS_RUNNER_CUSTOM_ESTIMATED_BOUND_H
#define TS_RUNNER_CUSTOM_ESTIMATED_BOUND_H

#include "kernels/ops/error_bound.h"

/* For a reference that ts_user_reference_solve made. */
ts_bound_fn ts_estimated_bound;

#endif
