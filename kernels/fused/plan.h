/* A plan turns one call into launches. It never reads a tensor's data, which may be on a device. */
#ifndef TS_KERNELS_FUSED_PLAN_H
#define TS_KERNELS_FUSED_PLAN_H

#include "core/op_operands.h"
#include "core/tensor.h"
#include "kernels/fused/fused.h"

struct ts_plan {
    const ts_fused *fused;
    ts_call *call;
    const ts_tensor *inputs;
    const ts_tensor *outputs;
    bool wide;        /* some operand is f64, so the kernels compute in f64 */
    ts_status status; /* once it is not TS_DONE, nothing more is launched */
};

void ts_plan_batch_norm(ts_plan *plan);
void ts_plan_layer_norm(ts_plan *plan);
void ts_plan_rms_norm(ts_plan *plan);
void ts_plan_group_norm(ts_plan *plan);
void ts_plan_batch_norm_backward(ts_plan *plan);
void ts_plan_layer_norm_backward(ts_plan *plan);
void ts_plan_rms_norm_backward(ts_plan *plan);
void ts_plan_group_norm_backward(ts_plan *plan);
void ts_plan_var_mean(ts_plan *plan);
void ts_plan_sum(ts_plan *plan);
void ts_plan_softmax(ts_plan *plan);
void ts_plan_log_softmax(ts_plan *plan);
void ts_plan_softmax_backward(ts_plan *plan);
void ts_plan_cross_entropy(ts_plan *plan);
void ts_plan_cross_entropy_backward(ts_plan *plan);
void ts_plan_matmul(ts_plan *plan);
void ts_plan_scaled_matmul(ts_plan *plan);
void ts_plan_sdpa(ts_plan *plan);
void ts_plan_sdpa_backward(ts_plan *plan);

/* An empty grid launches nothing. */
void ts_plan_launch(ts_plan *plan, ts_fused_kernel kernel, int64_t blocks, int threads,
                    const void *parameters);

/* The dtype that the kernels compute in. */
ts_dtype ts_plan_real(const ts_plan *plan);

/* Scratch memory for `count` elements. Running out fails the plan. */
void *ts_plan_scratch(ts_plan *plan, ts_dtype dtype, int64_t count);

/* A dense tensor in scratch memory. */
ts_tensor ts_plan_temporary(ts_plan *plan, ts_dtype dtype, int rank, const int64_t *shape);

/* Threads for a row of this length. A short row gets a small block, or on the CPU its idle threads
 * would cost more than its work. */
int ts_threads_for(int64_t cols);

/* A view of one element. An absent tensor gives an absent view. */
ts_view ts_view_start(const ts_tensor *tensor);

/* Adds an axis that moves more slowly than those so far, merging it with the last if it can. */
void ts_view_add_axis(ts_view *view, int64_t length, int64_t stride);

/* The tensor's elements in row-major order. */
ts_view ts_view_of(const ts_tensor *tensor);

#endif
