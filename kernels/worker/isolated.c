#include "kernels/worker/isolated.h"

#include "core/tensor.h"
#include "kernels/worker/guarded.h"

static ts_buffer scratch; /* of pointers to the call's blocks */

static ts_block_use use_of(const ts_wire_call *wire, const ts_tensor *tensor, int operand,
                           int inputs) {
    bool is_input = operand < inputs;
    return (ts_block_use){.name = tensor->name,
                          .outputs = is_input ? TS_EVERY_OUTPUT : 1U << (operand - inputs),
                          .is_read_only = is_input && !(wire->mutated >> operand & 1),
                          .is_f16 = tensor->dtype == TS_F16};
}

void ts_isolate(const ts_wire_call *wire, ts_tensor *tensors, int inputs, int outputs,
                ts_moved *moved) {
    for (int i = 0; i < inputs + outputs; i++) {
        ts_tensor *tensor = &tensors[i];
        moved[i] = (ts_moved){tensor->data};
        if (!tensor->present) {
            continue;
        }
        size_t size = (size_t)ts_tensor_span(tensor) * ts_formats[tensor->dtype].size;
        ts_block_use use = use_of(wire, tensor, i, inputs);
        moved[i].size = size;
        moved[i].guarded = size >= TS_SMALLEST_MAPPED ? ts_guarded_map(wire->offsets[i], size, &use)
                                                      : ts_guarded_copy(tensor->data, size, &use);
        tensor->data = moved[i].guarded ? moved[i].guarded : tensor->data;
    }
}

ts_strays ts_end_isolation(const ts_moved *moved, int count) {
    for (int i = 0; i < count; i++) {
        if (moved[i].guarded && moved[i].size < TS_SMALLEST_MAPPED) {
            memcpy(moved[i].shared, moved[i].guarded, moved[i].size);
        }
        ts_guarded_free(moved[i].guarded);
    }
    for (int64_t i = 0; i < TS_LENGTH(&scratch, void *); i++) {
        ts_guarded_free(TS_ITEMS(&scratch, void *)[i]);
    }
    ts_buffer_clear(&scratch);
    return ts_guarded_check();
}

void *ts_isolated_scratch(size_t size, ts_arena *fallback) {
    void *data = ts_guarded_allocate(size);
    if (!data) {
        return ts_arena_take(fallback, size, 1);
    }
    *TS_PUSH(&scratch, void *) = data;
    return data;
}
