/* The card's memory, pinned memory, and copies between them. */
#include "tests/kernels/cuda/stand_in/stand_in.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct range {
    char *start;
    size_t size;
} range;

static ts_buffer allocations; /* of ranges; a freed one has no size */
static range pinned;

static size_t card_bytes(void) {
    return strtoull(setting("STAND_IN_MEMORY", "268435456"), NULL, 10);
}

/* Each process counts only its own. */
static size_t unused_bytes(void) {
    size_t room = card_bytes();
    for (int64_t i = 0; i < TS_LENGTH(&allocations, range); i++) {
        room -= TS_ITEMS(&allocations, range)[i].size;
    }
    return room;
}

bool has_memory(void) {
    return unused_bytes() < card_bytes();
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    ENTER(cudaErrorUnknown);
    *free = unused_bytes();
    *total = card_bytes();
    return cudaSuccess;
}

/* What a handle holds: a file of the process that shares the memory. */
typedef struct shared_file {
    int process, file;
    size_t size;
} shared_file;

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *devPtr) {
    ENTER(cudaErrorNotSupported);
    shared_file shared = {getpid(), memfd_create("card", MFD_CLOEXEC)};
    for (int64_t i = 0; i < TS_LENGTH(&allocations, range); i++) {
        const range *it = &TS_ITEMS(&allocations, range)[i];
        shared.size += it->start == devPtr ? it->size : 0;
    }
    require(shared.size > 0 && ftruncate(shared.file, (off_t)shared.size) == 0,
            "what is shared is a whole allocation");
    ptx_share(devPtr, shared.file);
    *handle = (cudaIpcMemHandle_t){0};
    memcpy(handle, &shared, sizeof shared);
    return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **devPtr, cudaIpcMemHandle_t handle, unsigned flags) {
    ENTER(cudaErrorUnknown);
    shared_file shared;
    memcpy(&shared, &handle, sizeof shared);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", shared.process, shared.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    require(file >= 0 && shared.process != getpid() && flags == cudaIpcMemLazyEnablePeerAccess,
            "a handle is opened by another process, while its memory lasts");
    *devPtr = ptx_allocate(shared.size, NULL);
    ptx_share(*devPtr, file);
    close(file);
    note("open %zu", shared.size);
    return cudaSuccess;
}

cudaError_t cudaIpcCloseMemHandle(void *devPtr) {
    ENTER(cudaErrorUnknown);
    require(drain() == cudaSuccess && ptx_free(devPtr), "what is closed was opened");
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    ENTER(cudaErrorMemoryAllocation);
    current_capability();
    if (size > unused_bytes()) {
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
    if (kind == cudaMemcpyDeviceToDevice) {
        require(ptx_bytes(dst, count) && ptx_bytes(src, count), "a copy joins two allocations");
        queue_copy(stream, ptx_bytes(dst, count), ptx_bytes(src, count), count);
        return cudaSuccess;
    }
    bool up = kind == cudaMemcpyHostToDevice;
    const char *host = up ? src : dst;
    void *device = ptx_bytes(up ? dst : src, count);
    require(up || kind == cudaMemcpyDeviceToHost, "a copy names its direction");
    require(device && !ptx_bytes(host, 1), "a copy joins the host with one allocation of the card");
    bool is_pinned = pinned.start && host >= pinned.start && host < pinned.start + pinned.size;
    require(!is_pinned || count <= (size_t)(pinned.start + pinned.size - host),
            "a copy is pinned in whole or not at all");
    note("%s %s %zu", up ? "upload" : "download", is_pinned ? "pinned" : "pageable", count);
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
