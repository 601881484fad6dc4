/* A softmax in f32, as a plugin. It takes any strides. */
#include <math.h>
#include <tolsweep/kernel.h>

static void softmax_row(const float *x, int64_t x_step, float *y, int64_t y_step, int64_t cols) {
    float max = -INFINITY;
    for (int64_t j = 0; j < cols; j++) {
        max = fmaxf(max, x[j * x_step]);
    }
    float total = 0;
    for (int64_t j = 0; j < cols; j++) {
        y[j * y_step] = expf(x[j * x_step] - max);
        total += y[j * y_step];
    }
    for (int64_t j = 0; j < cols; j++) {
        y[j * y_step] /= total;
    }
}

TS_KERNEL(my_softmax) {
    if (strcmp(call->op, "softmax") != 0) {
        return ts_call_end(call, TS_DECLINED, "this is a softmax");
    }
    const ts_tensor *x = &call->inputs[0];
    const ts_tensor *y = &call->outputs[0];
    if (x->dtype != TS_F32 || y->dtype != TS_F32) {
        return ts_call_end(call, TS_DECLINED, "f32 only");
    }
    for (int64_t i = 0; i < x->shape[0]; i++) {
        softmax_row((const float *)x->data + i * x->strides[0], x->strides[1],
                    (float *)y->data + i * y->strides[0], y->strides[1], x->shape[1]);
    }
    return TS_DONE;
}
