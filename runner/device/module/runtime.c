/* The judge's calls of CUDA's runtime. */
#include "runner/device/module.h"

#include <cuda_runtime_api.h>

extern const void *const ts_judge_entries[TS_CARD_KERNEL_COUNT];

static_assert(sizeof(cudaIpcMemHandle_t) == sizeof(ts_card_handle), "a handle must fit");

static const char *failure_of(cudaError_t status) {
    return status == cudaSuccess ? NULL : cudaGetErrorString(status);
}

/* A job sleeps while it waits, and leaves its core to the others. */
static const char *start(int card, void **stream) {
    cudaError_t status = cudaSetDevice(card);
    status = status ? status : cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
    return failure_of(status ? status : cudaStreamCreate((cudaStream_t *)stream));
}

static const char *stop(void *stream) {
    return failure_of(cudaStreamDestroy(stream));
}

static const char *count_memory(size_t *unused, size_t *total) {
    return failure_of(cudaMemGetInfo(unused, total));
}

static const char *allocate(size_t size, void **data) {
    return failure_of(cudaMalloc(data, size));
}

static const char *release(void *data) {
    return failure_of(cudaFree(data));
}

static const char *share(void *data, ts_card_handle *handle) {
    return failure_of(cudaIpcGetMemHandle((cudaIpcMemHandle_t *)handle, data));
}

static const char *copy(void *stream, ts_copy_direction direction, void *to, const void *from,
                        size_t size) {
    static const enum cudaMemcpyKind kinds[] = {[TS_TO_CARD] = cudaMemcpyHostToDevice,
                                                [TS_TO_HOST] = cudaMemcpyDeviceToHost,
                                                [TS_WITHIN_CARD] = cudaMemcpyDeviceToDevice};
    return failure_of(cudaMemcpyAsync(to, from, size, kinds[direction], stream));
}

static const char *fill(void *stream, void *to, int byte, size_t size) {
    return failure_of(cudaMemsetAsync(to, byte, size, stream));
}

static const char *launch(void *stream, ts_card_kernel kernel, int64_t items,
                          const void *parameters) {
    bool is_product = kernel == TS_CARD_product;
    int64_t blocks = is_product ? items : (items - 1) / TS_CARD_ITEM_THREADS + 1;
    if (blocks > INT32_MAX) {
        return failure_of(cudaErrorInvalidConfiguration);
    }
    dim3 grid = {(unsigned)blocks, 1, 1};
    dim3 block = {is_product ? TS_CARD_PRODUCT_THREADS : TS_CARD_ITEM_THREADS, 1, 1};
    void *arguments[] = {(void *)parameters, &items};
    return failure_of(
        cudaLaunchKernel(ts_judge_entries[kernel], grid, block, arguments, 0, stream));
}

static const char *wait_for(void *stream) {
    return failure_of(cudaStreamSynchronize(stream));
}

const ts_judge_module ts_judge_exports = {.start = start,
                                          .stop = stop,
                                          .count_memory = count_memory,
                                          .allocate = allocate,
                                          .release = release,
                                          .share = share,
                                          .copy = copy,
                                          .fill = fill,
                                          .launch = launch,
                                          .wait = wait_for};
