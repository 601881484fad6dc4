/* Row sums for test_params.py. */
#include <tolsweep/kernel.h>

static ts_status add_rows(ts_call *call, int64_t skipped_col) {
    const ts_tensor *x = ts_call_input(call, "x");
    const ts_tensor *y = ts_call_output(call, "y");
    if (x->dtype != TS_F32) {
        return ts_call_end(call, TS_DECLINED, "f32 only");
    }
    for (int64_t row = 0; row < x->shape[0]; row++) {
        double sum = 0;
        for (int64_t col = 0; col < x->shape[1]; col++) {
            float value = ((const float *)x->data)[row * x->strides[0] + col * x->strides[1]];
            sum += col == skipped_col ? 0 : value;
        }
        ((float *)y->data)[row * y->strides[0]] = (float)sum;
    }
    return TS_DONE;
}

/* Wrong for a BLOCK of 8 in mode "split", whatever `stages` is. */
TS_PARAMS(tuned, "BLOCK, mode stages");
TS_KERNEL(tuned) {
    int splits = 0;
    for (int32_t i = 0; i < call->param_count; i++) {
        splits |= strcmp(call->params[i].text, "split") == 0;
    }
    return add_rows(call, splits && ts_call_param(call, "BLOCK", 0) == 8 ? 8 : -1);
}

TS_KERNEL(untuned) {
    return add_rows(call, -1);
}
