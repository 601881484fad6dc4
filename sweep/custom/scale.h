/* The error scale of a custom op, estimated from its reference. */
#ifndef TS_SWEEP_CUSTOM_SCALE_H
#define TS_SWEEP_CUSTOM_SCALE_H

#include "kernels/ops/scale.h"

/* For a reference that ts_user_reference_solve made. */
ts_scale_fn ts_custom_scale;

#endif
