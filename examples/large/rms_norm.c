/* A bf16 RMS norm whose offset into x wraps at 2^31 elements, and its mended twin. */
#include <math.h>
#include <tolsweep/kernel.h>

enum {
    LANES = 16
};

static float widen(uint16_t bits) {
    uint32_t word = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

static uint16_t narrow(float value) {
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    return (uint16_t)((word + 0x7fff + (word >> 16 & 1)) >> 16);
}

static void normalise(const uint16_t *restrict x, int64_t cols, float eps, uint16_t *restrict y) {
    float squares[LANES] = {0};
    for (int64_t first = 0; first < cols; first += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            squares[lane] += widen(x[first + lane]) * widen(x[first + lane]);
        }
    }
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) {
        sum += squares[lane];
    }
    float rstd = 1 / sqrtf(sum / (float)cols + eps);
    for (int64_t col = 0; col < cols; col++) {
        y[col] = narrow(widen(x[col]) * rstd);
    }
}

static ts_status run(ts_call *call, int64_t offset_mask) {
    const ts_tensor *x = ts_call_input(call, "x");
    const ts_tensor *y = ts_call_output(call, "y");
    int64_t cols = x->shape[1];
    if (x->dtype != TS_BF16 || x->strides[1] != 1 || cols % LANES != 0 ||
        ts_call_input(call, "weight")) {
        return ts_call_end(call, TS_DECLINED, "needs dense bf16 rows of 16 n, and no weight");
    }
    for (int64_t row = 0; row < x->shape[0]; row++) {
        normalise((const uint16_t *)x->data + (row * x->strides[0] & offset_mask), cols,
                  (float)ts_call_option(call, "eps", 0), (uint16_t *)y->data + row * cols);
    }
    ts_call_output(call, "rstd")->present = 0;
    return TS_DONE;
}

TS_KERNEL(wraps) {
    return run(call, INT32_MAX);
}

TS_KERNEL(mended) {
    return run(call, INT64_MAX);
}
