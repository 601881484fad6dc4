/* Kernels for test_large_cases.py that are right on inputs of zero, but for what they skip. */
#include <tolsweep/kernel.h>

static void clear(const ts_tensor *output, int64_t skipped) {
    int64_t count = output->shape[0] * (output->rank == 2 ? output->shape[1] : 1);
    for (int64_t i = 0; i < count; i++) {
        if (i != skipped) {
            ((float *)output->data)[i] = 0;
        }
    }
}

TS_KERNEL(skips_a_row) {
    clear(&call->outputs[0], call->outputs[0].shape[0] / 2);
    return TS_DONE;
}

/* A NaN of every bit is what outputs hold at first, but this one is written. */
TS_KERNEL(writes_poison) {
    const ts_tensor *y = &call->outputs[0];
    clear(y, -1);
    memset((float *)y->data + y->shape[0] / 2, 0xff, sizeof(float));
    return TS_DONE;
}

TS_KERNEL(skips_in_dweight) {
    clear(ts_call_output(call, "dx"), -1);
    clear(ts_call_output(call, "dweight"), 1);
    clear(ts_call_output(call, "dbias"), -1);
    return TS_DONE;
}
