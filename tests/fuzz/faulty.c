/* Row sums in f32, each with faults that only a search meets. */
#include <stdbool.h>
#include <stdlib.h>
#include <tolsweep/kernel.h>
#include <unistd.h>

static int64_t rows_of(const ts_call *call) {
    return call->inputs[0].shape[0];
}

static int64_t cols_of(const ts_call *call) {
    return call->inputs[0].shape[1];
}

static ts_status add_up(ts_call *call, int64_t cols, int64_t step, double extra) {
    const ts_tensor *x = &call->inputs[0];
    if (x->dtype != TS_F32) {
        return ts_call_end(call, TS_DECLINED, "f32 only");
    }
    for (int64_t row = 0; row < rows_of(call); row++) {
        double total = extra;
        for (int64_t col = 0; col < cols; col++) {
            total += ((const float *)x->data)[row * x->strides[0] + col * step];
        }
        ((float *)call->outputs[0].data)[row] = (float)total;
    }
    return TS_DONE;
}

static ts_status add_rightly(ts_call *call, double extra) {
    return add_up(call, cols_of(call), call->inputs[0].strides[1], extra);
}

TS_KERNEL(right) {
    return add_rightly(call, 0);
}

TS_KERNEL(declines) {
    return ts_call_end(call, TS_DECLINED, "not today");
}

/* It ignores a step between columns, stops after 100 of them, and dies on 13 rows. */
TS_KERNEL(three_faults) {
    int64_t step = call->inputs[0].strides[1];
    if (rows_of(call) == 13) {
        abort();
    }
    return add_up(call, cols_of(call) > 100 ? 100 : cols_of(call), step > 1 ? 1 : step, 0);
}

TS_KERNEL(hangs) {
    while (rows_of(call) > 4) {
        pause();
    }
    return add_rightly(call, 0);
}

/* Wrong in one call of eight, as if by a race. */
TS_KERNEL(flickers) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return add_rightly(call, state >> 61 == 0 ? 1 : 0);
}

/* Wrong only straight after a call with more rows. */
TS_KERNEL(remembers) {
    static int64_t last_rows;
    double extra = last_rows > rows_of(call) ? 1 : 0;
    last_rows = rows_of(call);
    return add_rightly(call, extra);
}

TS_KERNEL(overruns) {
    ts_status status = add_rightly(call, 0);
    if (status == TS_DONE && rows_of(call) == 3) {
        ((float *)call->outputs[0].data)[3] = 0;
    }
    return status;
}

TS_KERNEL(scribbles) {
    ts_status status = add_rightly(call, 0);
    if (status == TS_DONE && rows_of(call) == 3) {
        *(float *)call->inputs[0].data = 12345;
    }
    return status;
}

/* For var_mean: a variance of 7, unless the correction is one that it was not written for. */
TS_KERNEL(defaults_only) {
    if (!call->options[0].is_default || call->inputs[0].dtype != TS_F32) {
        return ts_call_end(call, TS_DECLINED, "f32 and the default correction only");
    }
    for (int64_t row = 0; row < rows_of(call); row++) {
        ((float *)call->outputs[0].data)[row] = 7;
    }
    call->outputs[1].present = 0;
    return TS_DONE;
}

/* It adds the element past the end of a row, if the tensors are aligned. */
TS_KERNEL(overreads) {
    bool is_aligned =
        ((uintptr_t)call->inputs[0].data | (uintptr_t)call->outputs[0].data) % 64 == 0;
    return add_up(call, cols_of(call) + is_aligned, 1, 0);
}
