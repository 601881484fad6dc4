/* y = x^2 / 1000 in bf16, which numpy alone cannot hold. */
#include <tolsweep/kernel.h>

static float widened(uint16_t code) {
    uint32_t bits = (uint32_t)code << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint16_t rounded(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static ts_status square(ts_call *call, float gain) {
    const ts_tensor *x = &call->inputs[0];
    if (x->dtype != TS_BF16) {
        return ts_call_end(call, TS_DECLINED, "bf16 only");
    }
    for (int64_t i = 0; i < x->shape[0]; i++) {
        double value = widened(((const uint16_t *)x->data)[i * x->strides[0]]);
        ((uint16_t *)call->outputs[0].data)[i] = rounded((float)(gain * value * value));
    }
    return TS_DONE;
}

TS_KERNEL(right) {
    return square(call, 0.001F);
}

TS_KERNEL(wrong) {
    return square(call, 0.002F);
}
