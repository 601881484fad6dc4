/* The stream, with its events and kernels. */
#include "core/system.h"
#include "core/text.h"
#include "tests/kernels/cuda/stand_in/stand_in.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_ARGUMENTS = 4
};

/* Every fused kernel takes this long, so that a test can tell an event's time from a clock's. */
#define KERNEL_MILLISECONDS 0.25F

struct CUstream_st {
    ts_buffer queue; /* of steps */
    ts_arena arguments;
    float clock;
};

struct CUevent_st {
    int queued; /* records that have not happened yet */
    bool recorded;
    float time;
};

typedef struct entry {
    const void *handle;
    const char *name;
    const ptx_kernel *kernel;
} entry;

/* A kernel, an event, a copy or else a fill. */
typedef struct step {
    const entry *entry;
    ptx_launch launch;
    cudaEvent_t event;
    void *to;
    const void *from;
    size_t size;
    int byte;
} step;

cudaError_t poison;
static struct CUstream_st the_stream;
static ts_buffer entries;
static ts_arena lasting;

static pthread_mutex_t turns = PTHREAD_MUTEX_INITIALIZER;

int take_turn(void) {
    return pthread_mutex_lock(&turns);
}

void end_turn(const int *turn) {
    (void)turn;
    pthread_mutex_unlock(&turns);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    ENTER(cudaErrorUnknown);
    require(stream == &the_stream, "the stream exists");
    return drain();
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream) {
    ENTER(cudaErrorUnknown);
    current_capability();
    *pStream = &the_stream;
    return cudaSuccess;
}

static void queue(cudaStream_t stream, step it) {
    require(stream == &the_stream, "all work is on the module's stream");
    *TS_PUSH(&the_stream.queue, step) = it;
}

void queue_copy(cudaStream_t stream, void *to, const void *from, size_t size) {
    queue(stream, (step){.to = to, .from = from, .size = size});
}

void queue_fill(cudaStream_t stream, void *to, int byte, size_t size) {
    queue(stream ? stream : &the_stream, (step){.to = to, .size = size, .byte = byte});
}

static void run_kernel(const step *it) {
    if (strcmp(it->entry->name, setting("STAND_IN_SKIPS", "")) == 0) {
        return;
    }
    if (ts_after(it->entry->name, "ts_judge_")) {
        note("judge %s", it->entry->name);
    } else if (strcmp(it->entry->name, "ts_mark") != 0) {
        note("kernel %s", it->entry->name);
        the_stream.clock += KERNEL_MILLISECONDS;
        if (is_struck("hang")) {
            pause();
        }
        poison = is_struck("kernel") ? cudaErrorIllegalAddress : cudaSuccess;
    }
    ts_error error;
    if (!poison && !ptx_run(&it->launch, &error)) {
        fprintf(stderr, "stand-in: %s\n", error.message);
        poison = cudaErrorIllegalAddress;
    }
}

cudaError_t drain(void) {
    for (int64_t i = 0; !poison && i < TS_LENGTH(&the_stream.queue, step); i++) {
        const step *it = &TS_ITEMS(&the_stream.queue, step)[i];
        if (it->entry) {
            run_kernel(it);
        } else if (it->event) {
            *it->event = (struct CUevent_st){it->event->queued - 1, true, the_stream.clock};
        } else if (it->from) {
            memcpy(it->to, it->from, it->size);
        } else {
            memset(it->to, it->byte, it->size);
        }
    }
    ts_buffer_clear(&the_stream.queue);
    ts_arena_clear(&the_stream.arguments);
    return poison;
}

cudaError_t cudaDeviceSynchronize(void) {
    ENTER(cudaErrorUnknown);
    return drain();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    ENTER(cudaErrorUnknown);
    require(stream == &the_stream, "the stream exists");
    return drain();
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    ENTER(cudaErrorMemoryAllocation);
    *event = TS_ZEROS(&lasting, struct CUevent_st, 1);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    ENTER(cudaErrorUnknown);
    require(event->queued++ == 0, "an event is not recorded over while it waits");
    queue(stream, (step){.event = event});
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    ENTER(cudaErrorUnknown);
    if (start->queued || end->queued) {
        return cudaErrorNotReady;
    }
    require(start->recorded && end->recorded, "events are recorded before they are read");
    *ms = end->time - start->time;
    return cudaSuccess;
}

static const ptx_kernel *load(const char *name) {
    static const char *const files[] = {"mark", "judge", "kernels_f32", "kernels_f64"};
    static ts_buffer texts[TS_COUNT(files)];
    ts_error error;
    for (int i = 0; i < TS_COUNT(files); i++) {
        const char *architecture = i == 0 ? "90" : setting("STAND_IN_PTX", "90");
        const char *path =
            ts_arena_format(&lasting, "%s/%s.%s.ptx", PTX_FOLDER, files[i], architecture);
        require(texts[i].size > 0 || ts_read_file(path, SIZE_MAX / 2, &texts[i], &error),
                "the PTX is built");
        if (ptx_has_kernel(texts[i].data, name)) {
            const ptx_kernel *kernel = ptx_load(texts[i].data, name, &lasting, &error);
            require(kernel, error.message);
            return kernel;
        }
    }
    return NULL;
}

static entry *find_entry(const void *handle) {
    for (int64_t i = 0; i < TS_LENGTH(&entries, entry); i++) {
        if (TS_ITEMS(&entries, entry)[i].handle == handle) {
            return &TS_ITEMS(&entries, entry)[i];
        }
    }
    require(false, "a kernel's handle is one that nvcc registered");
    abort();
}

/* As if the module were built for each architecture from sm_80 on. */
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    ENTER(cudaErrorNoKernelImageForDevice);
    find_entry(func);
    *attr = (struct cudaFuncAttributes){.ptxVersion = current_capability()};
    return current_capability() < 80 ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}

/* The arguments are copied now, as the real one does. */
cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    ENTER(cudaErrorLaunchOutOfResources);
    entry *it = find_entry(func);
    it->kernel = it->kernel ? it->kernel : load(it->name);
    require(it->kernel, "the PTX has each kernel");
    require(gridDim.x <= INT32_MAX && gridDim.y * gridDim.z * blockDim.y * blockDim.z == 1 &&
                sharedMem == 0,
            "a grid has one dimension, and only static shared memory");
    void **copies = ts_arena_take(&the_stream.arguments, MOST_ARGUMENTS, sizeof(void *));
    for (int i = 0; i < MOST_ARGUMENTS && ptx_parameter_size(it->kernel, i) > 0; i++) {
        size_t size = ptx_parameter_size(it->kernel, i);
        copies[i] = memcpy(ts_arena_take(&the_stream.arguments, size, 1), args[i], size);
    }
    ptx_launch launch = {it->kernel, gridDim.x, (int)blockDim.x, copies, current_model()};
    launch.dot = getenv("STAND_IN_QUIRK") ? dot_with_quirk : NULL;
    queue(stream, (step){it, launch});
    return cudaSuccess;
}

/* What nvcc's objects call when they are loaded. The names are the runtime's own. */
void register_function(void **binary, const char *handle,
                       char *name) __asm__("__cudaRegisterFunction");
void **register_binary(void *binary) __asm__("__cudaRegisterFatBinary");
void end_binary(void **binary) __asm__("__cudaRegisterFatBinaryEnd");
void unregister_binary(void **binary) __asm__("__cudaUnregisterFatBinary");

void register_function(void **binary, const char *handle, char *name) {
    (void)binary;
    *TS_PUSH(&entries, entry) = (entry){handle, name};
}

void **register_binary(void *binary) {
    return binary;
}

void end_binary(void **binary) {
    (void)binary;
}

void unregister_binary(void **binary) {
    (void)binary;
}
