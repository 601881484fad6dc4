/* The card's memory, pinned memory, and copies between them. */
#include "tests/kernels/cuda/stand_in/stand_in.h"

#include <stdlib.h>
#include <sys/mman.h>

typedef struct range {
    char *start;
    size_t size;
} range;

static ts_buffer allocations; /* of ranges; a freed one has no size */
static range pinned;

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    ENTER(cudaErrorMemoryAllocation);
    current_capability();
    size_t room = strtoull(setting("STAND_IN_MEMORY", "268435456"), NULL, 10);
    for (int64_t i = 0; i < TS_LENGTH(&allocations, range); i++) {
        room -= TS_ITEMS(&allocations, range)[i].size;
    }
    if (size > room) {
        return cudaErrorMemoryAllocation;
    }
    *devPtr = ptx_allocate(size, NULL);
    *TS_PUSH(&allocations, range) = (range){*devPtr, size};
    note("allocate %zu", size);
    return cudaSuccess;
}

/* The real one waits for the card first. */
cudaError_t cudaFree(void *devPtr) {
    ENTER(cudaErrorUnknown);
    if (!devPtr || drain() != cudaSuccess) {
        return poison;
    }
    require(ptx_free(devPtr), "what is freed was allocated, and is freed once");
    for (int64_t i = 0; i < TS_LENGTH(&allocations, range); i++) {
        range *it = &TS_ITEMS(&allocations, range)[i];
        it->size = it->start == devPtr ? 0 : it->size;
    }
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
    ENTER(cudaErrorMemoryAllocation);
    *pHost = malloc(size);
    if (*pHost && flags & cudaHostAllocMapped) {
        ptx_allocate(size, *pHost);
    }
    return *pHost ? cudaSuccess : cudaErrorMemoryAllocation;
}

static bool is_mapped(range it) {
    return msync(it.start, it.size, MS_ASYNC) == 0;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags) {
    ENTER(cudaErrorNotSupported);
    require(!pinned.start && flags == 0, "one range is pinned at a time, plainly");
    pinned = (range){ptr, size};
    require(is_mapped(pinned), "what is pinned is mapped");
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *ptr) {
    ENTER(cudaErrorUnknown);
    require(ptr == pinned.start && is_mapped(pinned), "memory is unpinned before it is unmapped");
    pinned = (range){0};
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    ENTER(cudaErrorUnknown);
    bool up = kind == cudaMemcpyHostToDevice;
    const char *host = up ? src : dst;
    void *device = ptx_bytes(up ? dst : src, count);
    require(up || kind == cudaMemcpyDeviceToHost, "a copy names its direction");
    require(device && !ptx_bytes(host, 1), "a copy joins the host with one allocation of the card");
    bool is_pinned = pinned.start && host >= pinned.start && host < pinned.start + pinned.size;
    require(!is_pinned || count <= (size_t)(pinned.start + pinned.size - host),
            "a copy is pinned in whole or not at all");
    note("%s %s", up ? "upload" : "download", is_pinned ? "pinned" : "pageable");
    queue_copy(stream, up ? device : dst, up ? src : device, count);
    return is_pinned ? cudaSuccess : drain();
}

/* It does not wait for the queue here, as the real one does not for a non-blocking stream. */
cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
    ENTER(cudaErrorUnknown);
    const void *device = ptx_bytes(src, count);
    require(kind == cudaMemcpyDeviceToHost && device, "a plain copy is from one allocation");
    memcpy(dst, device, count);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    ENTER(cudaErrorUnknown);
    void *device = ptx_bytes(devPtr, count);
    require(device, "a fill stays within one allocation of the card");
    queue_fill(stream, device, value, count);
    return cudaSuccess;
}
