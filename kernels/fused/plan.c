#include "kernels/fused/plan.h"

/* The card's code has a conversion for each of these. The host takes no more than the card does. */
static const unsigned KNOWN_DTYPES = 1U << TS_F32 | 1U << TS_F16 | 1U << TS_BF16 | 1U << TS_F64 |
                                     1U << TS_E4M3 | 1U << TS_E5M2 | 1U << TS_I64 | 1U << TS_E2M1 |
                                     1U << TS_E8M0;

static unsigned dtypes_of(const ts_tensor *tensors, int count) {
    unsigned dtypes = 0;
    for (int i = 0; i < count; i++) {
        dtypes |= tensors[i].present ? 1U << tensors[i].dtype : 0;
    }
    return dtypes;
}

ts_status ts_fused_run(const ts_fused *fused, ts_call *call) {
    unsigned dtypes =
        dtypes_of(call->inputs, call->input_count) | dtypes_of(call->outputs, call->output_count);
    if (dtypes & ~KNOWN_DTYPES) {
        return ts_call_end(call, TS_DECLINED, "the fused kernels do not have this dtype");
    }
    ts_plan plan = {
        .fused = fused,
        .call = call,
        .inputs = call->inputs,
        .outputs = call->outputs,
        .wide = dtypes >> TS_F64 & 1,
        .status = TS_DONE,
    };
    fused->plan(&plan);
    return plan.status;
}

void ts_plan_launch(ts_plan *plan, ts_fused_kernel kernel, int64_t blocks, int threads,
                    const void *parameters) {
    if (plan->status == TS_DONE && blocks > 0) {
        ts_kernel_launch launch = {kernel, plan->wide, blocks, threads, parameters};
        plan->status = plan->fused->launcher->launch(plan->call, &launch);
    }
}

ts_dtype ts_plan_real(const ts_plan *plan) {
    return plan->wide ? TS_F64 : TS_F32;
}

void *ts_plan_scratch(ts_plan *plan, ts_dtype dtype, int64_t count) {
    if (plan->status != TS_DONE) {
        return NULL;
    }
    size_t bytes = (size_t)ts_max(count, 1) * ts_formats[dtype].size;
    void *memory = plan->call->scratch(plan->call, bytes);
    if (!memory) {
        plan->status = ts_call_end(plan->call, TS_FAILED, "out of memory for scratch space");
    }
    return memory;
}

ts_tensor ts_plan_temporary(ts_plan *plan, ts_dtype dtype, int rank, const int64_t *shape) {
    ts_tensor tensor = {.present = 1, .dtype = dtype, .rank = rank};
    memcpy(tensor.shape, shape, (size_t)rank * sizeof *shape);
    ts_tensor_set_dense_strides(&tensor);
    tensor.data = ts_plan_scratch(plan, dtype, ts_tensor_count(&tensor));
    return tensor;
}

int ts_threads_for(int64_t cols) {
    int threads = 1;
    while (threads < cols && threads < TS_MAX_THREADS) {
        threads *= 2;
    }
    return threads;
}

ts_view ts_view_start(const ts_tensor *tensor) {
    return (ts_view){tensor->data, tensor->dtype, tensor->present != 0, 1, {1}, {1}};
}

void ts_view_add_axis(ts_view *view, int64_t length, int64_t stride) {
    int last = view->rank - 1;
    /* An empty view is never read, so its axes do not matter. */
    if (length <= 1) {
        return;
    }
    if (view->shape[last] == 1) {
        view->shape[last] = length;
        view->strides[last] = stride;
    } else if (stride == view->shape[last] * view->strides[last]) {
        view->shape[last] *= length;
    } else {
        view->shape[last + 1] = length;
        view->strides[last + 1] = stride;
        view->rank++;
    }
}

ts_view ts_view_of(const ts_tensor *tensor) {
    ts_view view = ts_view_start(tensor);
    for (int axis = tensor->rank - 1; view.present && axis >= 0; axis--) {
        ts_view_add_axis(&view, tensor->shape[axis], tensor->strides[axis]);
    }
    return view;
}
