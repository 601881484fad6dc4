/* Batches on the card. Memory and events are kept from one batch to the next, and only grow. */
#include "kernels/cuda/module/card.h"
#include "kernels/cuda/module/entries.h"
#include "kernels/cuda/module/guarded.h"

#include <stdlib.h>
#include <string.h>

enum {
    SCRATCH_ALIGNMENT = 256
};

typedef struct device_buffer {
    char *data;
    size_t size;
} device_buffer;

/* Scratch that a call has outgrown. Queued work may use it until the batch ends. */
typedef struct outgrown {
    struct outgrown *next;
    void *data;
} outgrown;

typedef struct stopwatch {
    cudaEvent_t start, stop;
} stopwatch;

static struct {
    int card;
    cudaStream_t stream;
    void *pinned;
    device_buffer tensors;
    void *resident; /* the judge's memory, which `handle` names */
    ts_card_handle handle;
    device_buffer scratch;
    size_t scratch_used;
    outgrown *outgrown;
    stopwatch *watches;
    int watch_count;
    int *begun; /* the last call that the card has begun: see mark.cu */
} the;

static bool is_well(void) {
    return !ts_cuda_first_failure.message[0];
}

static bool out_of_host_memory(void) {
    return ts_cuda_check(cudaErrorMemoryAllocation, "get memory on the host");
}

/* The stream is a blocking one, so a kernel that launches on the default stream is in order too. */
static bool start(int local_rank, ts_cuda_card *card) {
    if (!is_well() || !ts_cuda_take_card(local_rank, card) ||
        !ts_cuda_check(cudaStreamCreate(&the.stream), "make a stream") ||
        !ts_cuda_check(cudaHostAlloc((void **)&the.begun, sizeof(int), cudaHostAllocMapped),
                       "get pinned memory")) {
        return false;
    }
    the.card = card->index;
    card->stream = the.stream;
    return true;
}

static bool load_kernels(void) {
    struct cudaFuncAttributes unused;
    for (int i = 0; is_well() && i < TS_FUSED_KERNEL_COUNT; i++) {
        ts_cuda_check(cudaFuncGetAttributes(&unused, ts_cuda_entries_f32[i]), "load a kernel");
        ts_cuda_check(cudaFuncGetAttributes(&unused, ts_cuda_entries_f64[i]), "load a kernel");
    }
    return is_well();
}

static bool pin(void *host, size_t size) {
    if (is_well() && the.pinned) {
        ts_cuda_check(cudaHostUnregister(the.pinned), "unpin the tensors");
    }
    the.pinned = NULL;
    if (!is_well() || !host) {
        return is_well();
    }
    /* Some containers refuse to pin shared memory. Copies then work all the same, more slowly. */
    if (cudaHostRegister(host, size, cudaHostRegisterDefault) == cudaSuccess) {
        the.pinned = host;
    } else {
        (void)cudaGetLastError();
    }
    return true;
}

static bool allocate(device_buffer *buffer, size_t size, const char *purpose) {
    *buffer = (device_buffer){NULL, ts_align_up(size, TS_CARD_PAGE)};
    return ts_cuda_check(cudaMalloc((void **)&buffer->data, buffer->size),
                         "get %zu MiB on the card for %s", buffer->size >> 20, purpose);
}

static bool release(void *data) {
    return ts_cuda_check(cudaFree(data), "free memory on the card");
}

static bool make_watches(int count) {
    if (count <= the.watch_count) {
        return true;
    }
    stopwatch *watches = realloc(the.watches, (size_t)count * sizeof *watches);
    if (!watches) {
        return out_of_host_memory();
    }
    the.watches = watches;
    for (; is_well() && the.watch_count < count; the.watch_count++) {
        ts_cuda_check(cudaEventCreate(&watches[the.watch_count].start), "make an event");
        ts_cuda_check(cudaEventCreate(&watches[the.watch_count].stop), "make an event");
    }
    return is_well();
}

/* A user's kernel may have made another card current. */
static bool begin_batch(int calls) {
    *the.begun = -1;
    return is_well() && ts_cuda_check(cudaSetDevice(the.card), "use the card") &&
           make_watches(calls);
}

static void *open_resident(const ts_card_handle *handle, int calls) {
    if (begin_batch(calls) && (!the.resident || memcmp(handle, &the.handle, sizeof *handle) != 0)) {
        if (the.resident) {
            ts_cuda_check(cudaIpcCloseMemHandle(the.resident), "close the judge's memory");
        }
        cudaIpcMemHandle_t theirs;
        memcpy(&theirs, handle, sizeof theirs);
        the.handle = *handle;
        ts_cuda_check(cudaIpcOpenMemHandle(&the.resident, theirs, cudaIpcMemLazyEnablePeerAccess),
                      "open the judge's memory");
    }
    return is_well() ? the.resident : NULL;
}

static void *upload(const void *host, size_t size, int calls) {
    if (!begin_batch(calls)) {
        return NULL;
    }
    if (size > the.tensors.size &&
        !(release(the.tensors.data) && allocate(&the.tensors, size, "the tensors"))) {
        return NULL;
    }
    ts_cuda_check(cudaMemcpyAsync(the.tensors.data, host, size, cudaMemcpyHostToDevice, the.stream),
                  "copy the tensors to the card");
    return is_well() ? the.tensors.data : NULL;
}

static bool launch_entry(const void *entry, int64_t blocks, int threads, void **arguments) {
    dim3 grid = {(unsigned)blocks, 1, 1};
    dim3 block = {(unsigned)threads, 1, 1};
    return is_well() &&
           ts_cuda_check(cudaLaunchKernel(entry, grid, block, arguments, 0, the.stream),
                         "launch a kernel");
}

static bool launch(const ts_kernel_launch *it) {
    const void *entry = (it->wide ? ts_cuda_entries_f64 : ts_cuda_entries_f32)[it->kernel];
    return launch_entry(entry, it->blocks, it->threads, (void *[]){(void *)it->parameters});
}

/* The calls of a batch run one after another, so each can have the same scratch. */
static bool begin_call(int call) {
    if (!is_well()) {
        return false;
    }
    ts_cuda_first_failure.call = call;
    the.scratch_used = 0;
    return launch_entry(ts_cuda_mark_entry, 1, 1, (void *[]){&the.begun, &call}) &&
           ts_cuda_check(cudaEventRecord(the.watches[call].start, the.stream), "record an event");
}

static bool end_call(int call) {
    return is_well() &&
           ts_cuda_check(cudaEventRecord(the.watches[call].stop, the.stream), "record an event");
}

static bool grow_scratch(size_t size) {
    outgrown *old = malloc(sizeof *old);
    if (!old) {
        return out_of_host_memory();
    }
    *old = (outgrown){the.outgrown, the.scratch.data};
    the.outgrown = old;
    return allocate(&the.scratch, size, "scratch space");
}

/* A new buffer has room for what the call took before, so the next such call needs no other. */
static void *scratch(size_t bytes) {
    size_t first = the.scratch_used;
    bytes = bytes < SIZE_MAX / 2 ? bytes : SIZE_MAX / 2;
    the.scratch_used += ts_align_up(bytes ? bytes : 1, SCRATCH_ALIGNMENT);
    if (!is_well() || (the.scratch_used > the.scratch.size && !grow_scratch(the.scratch_used))) {
        return NULL;
    }
    return the.scratch.data + first;
}

/* Waits for the whole card, since a user's kernel may have work on other streams. A fault there
 * came before any failure that the host has met since, and so takes its place. */
static bool wait_for_card(void) {
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) {
        ts_cuda_first_failure = (ts_cuda_failure){.call = *the.begun};
        return ts_cuda_check(status, "finish the kernel");
    }
    return is_well();
}

static bool download(void *host, size_t size) {
    if (!is_well()) {
        return false;
    }
    ts_cuda_first_failure.call = -1;
    while (is_well() && the.outgrown) {
        outgrown *old = the.outgrown;
        the.outgrown = old->next;
        release(old->data);
        free(old);
    }
    if (size == 0) {
        return is_well();
    }
    const char *doing = "copy the tensors from the card";
    return is_well() &&
           ts_cuda_check(
               cudaMemcpyAsync(host, the.tensors.data, size, cudaMemcpyDeviceToHost, the.stream),
               "%s", doing) &&
           ts_cuda_check(cudaStreamSynchronize(the.stream), "%s", doing);
}

static bool time_call(int call, double *seconds) {
    float milliseconds = 0;
    const stopwatch *watch = &the.watches[call];
    bool timed =
        is_well() && ts_cuda_check(cudaEventElapsedTime(&milliseconds, watch->start, watch->stop),
                                   "time the kernel");
    *seconds = milliseconds * 1e-3;
    return timed;
}

const ts_cuda_module ts_cuda_exports = {
    .failure = &ts_cuda_first_failure,
    .start = start,
    .load_kernels = load_kernels,
    .pin = pin,
    .upload = upload,
    .open_resident = open_resident,
    .begin_call = begin_call,
    .scratch = scratch,
    .launch = launch,
    .end_call = end_call,
    .wait = wait_for_card,
    .download = download,
    .time_call = time_call,
    .set_poison = ts_cuda_set_poison,
    .check_allocations = ts_cuda_check_allocations,
};
