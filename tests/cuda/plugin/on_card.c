/* A user's CUDA kernels for `sum` on dense f32. With no card to launch on, they wait for the
 * stand-in's stream and then reach into its memory. */
#include <dlfcn.h>
#include <stdlib.h>
#include <tolsweep/kernel.h>

/* Where the host finds these floats of the card's. It aborts for any other pointer. */
static float *on_card(const void *address, int64_t count) {
    void *stand_in = dlopen(getenv("STAND_IN_MODULE"), RTLD_NOW | RTLD_NOLOAD);
    int (*wait_for_card)(void);
    void *(*bytes)(const void *, size_t);
    *(void **)&wait_for_card = dlsym(stand_in, "cudaDeviceSynchronize");
    *(void **)&bytes = dlsym(stand_in, "ptx_bytes");
    float *found = wait_for_card() == 0 ? bytes(address, (size_t)count * sizeof(float)) : NULL;
    if (!found) {
        abort();
    }
    return found;
}

TS_CUDA_KERNEL(right) {
    int64_t rows = call->inputs[0].shape[0];
    int64_t cols = call->inputs[0].shape[1];
    /* Two pieces, of which the second outgrows what the worker has so far. */
    void *small = call->scratch(call, (size_t)rows * sizeof(float));
    void *large = call->scratch(call, 3 << 20);
    if (call->device != TS_CUDA || !call->stream || (uintptr_t)large % 64 != 0) {
        return ts_call_end(call, TS_FAILED, "the call is not one for a card");
    }
    const float *x = on_card(call->inputs[0].data, rows * cols);
    float *sums = on_card(small, rows);
    for (int64_t row = 0; row < rows; row++) {
        sums[row] = 0;
        for (int64_t col = 0; col < cols; col++) {
            sums[row] += x[row * cols + col];
        }
    }
    memset(on_card(large, 3 << 18), 0, 3 << 20);
    memcpy(on_card(call->outputs[0].data, rows), sums, (size_t)rows * sizeof(float));
    return TS_DONE;
}

TS_CUDA_KERNEL(overruns) {
    int64_t rows = call->inputs[0].shape[0];
    on_card(call->outputs[0].data, rows + 1)[rows] = 0;
    return right(call);
}

TS_CUDA_KERNEL(changes_input) {
    ts_status status = right(call);
    on_card(call->inputs[0].data, 1)[0] = 99;
    return status;
}

TS_CUDA_KERNEL(refuses_long_rows) {
    return call->inputs[0].shape[1] > 8 ? ts_call_end(call, TS_FAILED, "too long") : right(call);
}

/* It does not notice that it got nothing. */
TS_CUDA_KERNEL(greedy_on_long_rows) {
    if (call->inputs[0].shape[1] > 8) {
        call->scratch(call, (size_t)1 << 40);
        return TS_DONE;
    }
    return right(call);
}
