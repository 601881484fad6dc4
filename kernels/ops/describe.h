/* The built-in ops, and the table rows that several of their descriptions share. */
#ifndef TS_KERNELS_OPS_DESCRIBE_H
#define TS_KERNELS_OPS_DESCRIBE_H

#include "core/op_operands.h"
#include "kernels/ops/op.h"

#include <math.h>

extern const ts_op ts_batch_norm, ts_batch_norm_backward;
extern const ts_op ts_layer_norm, ts_layer_norm_backward;
extern const ts_op ts_rms_norm, ts_rms_norm_backward;
extern const ts_op ts_group_norm, ts_group_norm_backward;
extern const ts_op ts_var_mean, ts_sum;
extern const ts_op ts_softmax, ts_log_softmax, ts_softmax_backward;
extern const ts_op ts_cross_entropy, ts_cross_entropy_backward;
extern const ts_op ts_matmul, ts_scaled_matmul, ts_sdpa, ts_sdpa_backward;

/* The random stream of `derive`: far from the small numbers that fills use. */
#define TS_DERIVE_STREAM 0x646572697665ULL

/* clang-format off */

/* Ops that reduce each row of a matrix. Rows of up to 600 cross tiles of up to 512. */
enum { TS_DIM_ROWS, TS_DIM_COLS };
#define TS_ROW_DIMS {{"rows", 1, 16}, {"cols", 2, 600}}
#define TS_EACH_ELEMENT {TS_AXIS(TS_DIM_ROWS), TS_AXIS(TS_DIM_COLS)}
#define TS_EACH_ROW {TS_AXIS(TS_DIM_ROWS)}
#define TS_EACH_COL {TS_AXIS(TS_DIM_COLS)}

#define TS_EPS_OPTION {"eps", TS_REAL, 1e-5, 0, 1e30, {0}, 5, {1e-6, 1e-3, 1e-12, 0.1, 0}}
#define TS_SAVED_OPTION {"saved", TS_CHOICE, TS_SAVED_GIVEN, 0, 1, {"given", "recomputed"}}

/* clang-format on */

#endif
