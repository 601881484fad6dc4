/* A user's CUDA kernels for `sum` on dense f32. With no card to launch on, they wait for the
 * stand-in's stream and then reach into its memory. */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <tolsweep/kernel.h>

static void *module_function(const char *name) {
    return dlsym(dlopen(getenv("STAND_IN_MODULE"), RTLD_NOW | RTLD_NOLOAD), name);
}

/* Where the host finds these floats of the card's. It aborts for any other pointer. */
static float *on_card(const void *address, int64_t count) {
    int (*wait_for_card)(void);
    void *(*bytes)(const void *, size_t);
    *(void **)&wait_for_card = module_function("cudaDeviceSynchronize");
    *(void **)&bytes = module_function("ptx_bytes");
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

/* Memory from the allocator that PyTorch is given. */
static void *allocate(const ts_call *call, size_t size) {
    void *(*function)(size_t, int, void *);
    *(void **)&function = module_function("ts_cuda_allocate");
    return function(size, 0, call->stream);
}

static void release(const ts_call *call, void *data, size_t size) {
    void (*function)(void *, size_t, int, void *);
    *(void **)&function = module_function("ts_cuda_free");
    function(data, size, 0, call->stream);
}

/* Passes the answer through memory that it allocates, as a Python kernel does. On long rows it
 * writes `extra` elements more than it should. */
static ts_status through_own_memory(ts_call *call, int64_t extra) {
    ts_status status = right(call);
    int64_t rows = call->inputs[0].shape[0];
    size_t size = (size_t)rows * sizeof(float);
    extra = call->inputs[0].shape[1] > 8 ? extra : 0;
    float *y = on_card(call->outputs[0].data, rows);
    void *earlier = allocate(call, size);
    memcpy(on_card(earlier, rows), y, size);
    release(call, earlier, size);
    void *own = allocate(call, size);
    float *elements = on_card(own, rows + (extra > 0 ? extra : 0));
    for (int64_t i = 0; i < rows + extra; i++) {
        elements[i] = i < rows ? y[i] : 0;
    }
    memcpy(y, elements, size);
    release(call, own, size);
    return status;
}

TS_CUDA_KERNEL(allocates) {
    return through_own_memory(call, 0);
}

TS_CUDA_KERNEL(overruns_its_own) {
    return through_own_memory(call, 1);
}

TS_CUDA_KERNEL(overruns_its_own_far) {
    return through_own_memory(call, 4000);
}

TS_CUDA_KERNEL(leaves_its_own_unwritten) {
    return through_own_memory(call, -1);
}

/* With no margins between a batch's calls, this is the output of the next, if that has six or more
 * columns too. With their guards, y then takes 192 bytes and x takes 256. */
TS_CUDA_KERNEL(writes_the_next_output) {
    int64_t next = (256 + 192) / sizeof(float);
    if (call->inputs[0].shape[1] > 8) {
        on_card(call->outputs[0].data, next + 1)[next] = 0;
    }
    return right(call);
}

/* The rest are for `matmul`. */
TS_CUDA_KERNEL(multiplies) {
    int64_t m = call->inputs[0].shape[0];
    int64_t k = call->inputs[0].shape[1];
    int64_t n = call->inputs[1].shape[1];
    const float *a = on_card(call->inputs[0].data, m * k);
    const float *b = on_card(call->inputs[1].data, k * n);
    float *d = on_card(call->outputs[0].data, m * n);
    for (int64_t i = 0; i < m * n; i++) {
        d[i] = 0;
        for (int64_t l = 0; l < k; l++) {
            d[i] += a[i / n * k + l] * b[l * n + i % n];
        }
    }
    return TS_DONE;
}

/* From its third call on, it makes the mistake that MISTAKE names. */
TS_CUDA_KERNEL(multiplies_badly) {
    static int calls;
    const char *mistake = ++calls >= 3 ? getenv("MISTAKE") : "";
    int64_t count = call->outputs[0].shape[0] * call->outputs[0].shape[1];
    float *d = on_card(call->outputs[0].data, count + 1);
    float unwritten = d[count - 1];
    multiplies(call);
    if (strcmp(mistake, "wrong") == 0 || (strcmp(mistake, "wrong-once") == 0 && calls == 3)) {
        d[count - 1] += 1;
    } else if (strcmp(mistake, "unwritten") == 0) {
        d[count - 1] = unwritten;
    } else if (strcmp(mistake, "stale") == 0) {
        d[count - 1] += isnan(unwritten) ? 0 : 1;
    } else if (strstr(mistake, "overrun")) {
        d[count] = 0;
    } else if (strcmp(mistake, "changes-input") == 0) {
        on_card(call->inputs[1].data, 1)[0] = 99;
    } else if (strcmp(mistake, "crashes") == 0) {
        abort();
    }
    return strstr(mistake, "declines") ? ts_call_end(call, TS_DECLINED, "not this one") : TS_DONE;
}
