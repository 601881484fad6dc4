/* Defects in how inputs are addressed and outputs stored. Each hands the correct decomposition
 * what the faulty kernel would have read, or spoils what it wrote. */
#include "core/op_operands.h"
#include "kernels/planted/defect.h"

enum {
    WRAPPING_OFFSET = 1 << 16
};

ts_tensor ts_scratch_like(ts_call *call, const ts_tensor *tensor) {
    ts_tensor fresh = *tensor;
    ts_tensor_set_dense_strides(&fresh);
    fresh.data = call->scratch(call, ts_tensor_bytes(&fresh));
    return fresh;
}

void ts_planted_run_on(ts_planted *planted, ts_call *call, const ts_tensor *inputs,
                       ts_tensor *outputs) {
    const ts_tensor *own_inputs = call->inputs;
    ts_tensor *own_outputs = call->outputs;
    call->inputs = inputs;
    call->outputs = outputs;
    ts_recipe_run(&planted->recipe, call);
    call->inputs = own_inputs;
    call->outputs = own_outputs;
}

static double toward_zero(ts_dtype dtype, double value) {
    if (!isfinite(value)) {
        return value;
    }
    double ulp = ts_ulp(dtype, value);
    return copysign(fmin(trunc(fabs(value) / ulp) * ulp, ts_formats[dtype].largest), value);
}

void ts_wrap_truncating_cast(ts_planted *planted, ts_call *call) {
    ts_tensor wide[TS_MAX_OUTPUTS] = {0};
    for (int i = 0; i < call->output_count; i++) {
        wide[i] = call->outputs[i];
        if (wide[i].present && ts_formats[wide[i].dtype].size == sizeof(uint16_t)) {
            wide[i].dtype = TS_F32;
            wide[i] = ts_scratch_like(call, &wide[i]);
        }
    }
    ts_planted_run_on(planted, call, call->inputs, wide);
    for (int i = 0; i < call->output_count; i++) {
        const ts_tensor *output = &call->outputs[i];
        int64_t count = wide[i].dtype == output->dtype ? 0 : ts_tensor_count(output);
        for (int64_t at = 0; at < count; at++) {
            ts_tensor_set(output, at,
                          toward_zero(output->dtype, ts_load(TS_F32, wide[i].data, at)));
        }
    }
}

/* The steps have left the tail out of each sum. The store leaves out that of the first output's
 * last axis. */
void ts_wrap_dropped_tail(ts_planted *planted, ts_call *call) {
    ts_tensor outputs[TS_MAX_OUTPUTS] = {0};
    memcpy(outputs, call->outputs, (size_t)call->output_count * sizeof *outputs);
    ts_tensor stored = outputs[0];
    if (!stored.present || stored.rank < 2) {
        ts_recipe_run(&planted->recipe, call);
        return;
    }
    outputs[0] = ts_scratch_like(call, &stored);
    ts_planted_run_on(planted, call, call->inputs, outputs);
    int last = stored.rank - 1;
    stored.shape[last] = outputs[0].shape[last] = ts_whole_tiles(stored.shape[last]);
    ts_tensor_copy(&stored, &outputs[0]);
}

/* The tensor with one axis lengthened to whole tiles: by zeros, or by what lies there in memory. */
static ts_tensor padded(ts_call *call, const ts_tensor *tensor, int axis, bool reads_on) {
    ts_tensor longer = *tensor;
    longer.shape[axis] = (int64_t)ts_align_up((size_t)tensor->shape[axis], TS_PLANTED_TILE);
    ts_tensor copy = ts_scratch_like(call, &longer);
    int64_t span = ts_tensor_span(tensor);
    int64_t inner = ts_axes_length(&longer, axis + 1, longer.rank);
    for (int64_t i = 0; i < ts_tensor_count(&copy); i++) {
        int64_t offset = ts_tensor_offset(&longer, i);
        bool is_own = i / inner % longer.shape[axis] < tensor->shape[axis];
        bool is_read = is_own || (reads_on && offset < span);
        ts_store(copy.dtype, copy.data, i, is_read ? ts_load(copy.dtype, tensor->data, offset) : 0);
    }
    return copy;
}

/* Loads whole tiles of a, trusting b's tile of zeros to cancel what lies past each row. */
void ts_wrap_padding_times_zero(ts_planted *planted, ts_call *call) {
    ts_tensor inputs[TS_MAX_INPUTS] = {0};
    ts_copy_inputs(call, inputs);
    int rank = inputs[TS_MATMUL_A].rank;
    inputs[TS_MATMUL_A] = padded(call, &call->inputs[TS_MATMUL_A], rank - 1, true);
    inputs[TS_MATMUL_B] = padded(call, &call->inputs[TS_MATMUL_B], rank - 2, false);
    ts_planted_run_on(planted, call, inputs, call->outputs);
}

/* A tensor's elements as found with another's strides, and offsets that wrap at `limit`. */
static ts_tensor misread(ts_call *call, const ts_tensor *tensor, const ts_tensor *layout,
                         int64_t limit) {
    ts_tensor copy = ts_scratch_like(call, tensor);
    int64_t size = (int64_t)ts_formats[tensor->dtype].size;
    int64_t wrap = ts_min(limit, ts_tensor_span(tensor));
    for (int64_t i = 0; wrap > 0 && i < ts_tensor_count(tensor); i++) {
        int64_t offset = ts_tensor_offset(layout, i) % wrap;
        memcpy((char *)copy.data + i * size, (char *)tensor->data + offset * size, (size_t)size);
    }
    return copy;
}

/* The first input that is not dense is taken to be. */
void ts_wrap_ignored_stride(ts_planted *planted, ts_call *call) {
    ts_tensor inputs[TS_MAX_INPUTS] = {0};
    ts_copy_inputs(call, inputs);
    for (int i = 0; i < call->input_count; i++) {
        if (inputs[i].present && !ts_tensor_is_dense(&inputs[i])) {
            ts_tensor_set_dense_strides(&inputs[i]);
            inputs[i] = misread(call, &call->inputs[i], &inputs[i], INT64_MAX);
            break;
        }
    }
    ts_planted_run_on(planted, call, inputs, call->outputs);
}

/* These backward ops have the upstream gradient first, and then an input of the same rank. */
void ts_wrap_layout_confusion(ts_planted *planted, ts_call *call) {
    ts_tensor inputs[TS_MAX_INPUTS] = {0};
    ts_copy_inputs(call, inputs);
    memcpy(inputs[0].strides, inputs[1].strides, sizeof inputs[0].strides);
    inputs[0] = misread(call, &call->inputs[0], &inputs[0], INT64_MAX);
    ts_planted_run_on(planted, call, inputs, call->outputs);
}

/* Finds v's rows as if they were as long as k's. */
void ts_wrap_v_rows_as_k(ts_planted *planted, ts_call *call) {
    int q = planted->recipe.decomposition->bit == TS_ON_SDPA ? TS_SDPA_Q : TS_SDPAB_Q;
    const ts_tensor *v = &call->inputs[q + TS_SDPA_V];
    ts_tensor inputs[TS_MAX_INPUTS] = {0};
    ts_copy_inputs(call, inputs);
    ts_tensor layout = *v;
    layout.strides[2] += call->inputs[q + TS_SDPA_K].shape[3] - v->shape[3];
    layout.strides[2] = ts_max(layout.strides[2], 0);
    inputs[q + TS_SDPA_V] = misread(call, v, &layout, INT64_MAX);
    ts_planted_run_on(planted, call, inputs, call->outputs);
}

void ts_wrap_index_wrap(ts_planted *planted, ts_call *call) {
    ts_tensor inputs[TS_MAX_INPUTS] = {0};
    ts_copy_inputs(call, inputs);
    for (int i = 0; i < call->input_count; i++) {
        if (inputs[i].present && ts_tensor_span(&inputs[i]) > WRAPPING_OFFSET) {
            inputs[i] = misread(call, &call->inputs[i], &call->inputs[i], WRAPPING_OFFSET);
        }
    }
    ts_planted_run_on(planted, call, inputs, call->outputs);
}

/* The last output is gathered in a workspace that is cleared only when the kernel is loaded. */
void ts_wrap_stale_workspace(ts_planted *planted, ts_call *call) {
    ts_recipe_run(&planted->recipe, call);
    const ts_tensor *last = &call->outputs[call->output_count - 1];
    while (last > call->outputs && !last->present) {
        last--;
    }
    int64_t count = last->present ? ts_min(ts_tensor_count(last), TS_PLANTED_WORKSPACE) : 0;
    for (int64_t i = 0; i < count; i++) {
        planted->workspace[i] += ts_tensor_get(last, i);
        ts_tensor_set(last, i, planted->workspace[i]);
    }
}
