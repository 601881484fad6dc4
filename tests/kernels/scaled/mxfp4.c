/* A plugin that decodes MXFP4 by hand, and a twin that takes e8m0's bias for 128. */
#include <math.h>
#include <tolsweep/kernel.h>

static int code_at(const ts_tensor *matrix, int64_t row, int64_t col) {
    return ((const uint8_t *)matrix->data)[row * matrix->strides[0] + col * matrix->strides[1]];
}

static float e2m1(int code) {
    static const float sizes[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
    return code & 8 ? -sizes[code & 7] : sizes[code & 7];
}

static float e8m0(int code, int bias) {
    return code == 255 ? NAN : ldexpf(1, code - bias);
}

static ts_status multiply(ts_call *call, int bias) {
    const ts_tensor *a = ts_call_input(call, "a");
    const ts_tensor *b = ts_call_input(call, "b");
    const ts_tensor *a_scale = ts_call_input(call, "a_scale");
    const ts_tensor *b_scale = ts_call_input(call, "b_scale");
    ts_tensor *d = ts_call_output(call, "d");
    if (a->dtype != TS_E2M1 || b->dtype != TS_E2M1 || a_scale->dtype != TS_E8M0 ||
        d->dtype != TS_F32) {
        return ts_call_end(call, TS_DECLINED, "only MXFP4 to f32");
    }
    for (int64_t i = 0; i < d->shape[0]; i++) {
        for (int64_t j = 0; j < d->shape[1]; j++) {
            float sum = 0;
            for (int64_t k = 0; k < a->shape[1]; k++) {
                sum += e2m1(code_at(a, i, k)) * e8m0(code_at(a_scale, i, k / 32), bias) *
                       (e2m1(code_at(b, k, j)) * e8m0(code_at(b_scale, k / 32, j), bias));
            }
            ((float *)d->data)[i * d->strides[0] + j * d->strides[1]] = sum;
        }
    }
    return TS_DONE;
}

TS_KERNEL(right) {
    return multiply(call, 127);
}

TS_KERNEL(wrong_bias) {
    return multiply(call, 128);
}
