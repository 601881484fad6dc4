#include "kernels/cuda/module/card.h"

#include "kernels/cuda/module/entries.h"

#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

ts_cuda_failure ts_cuda_first_failure = {.call = -1};

TS_PRINTF(1, 2) static bool fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (!ts_cuda_first_failure.message[0]) {
        vsnprintf(ts_cuda_first_failure.message, sizeof ts_cuda_first_failure.message, format,
                  values);
    }
    va_end(values);
    return false;
}

bool ts_cuda_check(cudaError_t status, const char *doing, ...) {
    if (status == cudaSuccess) {
        return true;
    }
    char action[256];
    va_list values;
    va_start(values, doing);
    vsnprintf(action, sizeof action, doing, values);
    va_end(values);
    return fail("cannot %s: %s (%s)", action, cudaGetErrorString(status), cudaGetErrorName(status));
}

static bool count_cards(ts_cuda_card *card) {
    if (!ts_cuda_check(cudaDriverGetVersion(&card->driver), "read the driver's version")) {
        return false;
    }
    if (card->driver == 0) {
        return fail("this machine has no NVIDIA driver; use --device cpu, where a kernel such as "
                    "fused+h100 models a card");
    }
    cudaError_t status = cudaGetDeviceCount(&card->count);
    if (status == cudaErrorInsufficientDriver) {
        return fail("the NVIDIA driver supports CUDA %d.%d, and this build needs %d; update the "
                    "driver, or build with an older toolkit",
                    card->driver / 1000, card->driver % 1000 / 10, card->toolkit / 1000);
    }
    if (status == cudaErrorNoDevice || (status == cudaSuccess && card->count == 0)) {
        const char *visible = getenv("CUDA_VISIBLE_DEVICES");
        return visible ? fail("no card is visible; CUDA_VISIBLE_DEVICES is \"%s\"", visible)
                       : fail("the NVIDIA driver finds no card; see what nvidia-smi says");
    }
    return ts_cuda_check(status, "count the cards");
}

/* As nvidia-smi writes it. */
static void show_uuid(const cudaUUID_t *uuid, char *text) {
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

/* The runtime tells only which CUDA the driver supports. Its release is in its library's name. */
static int find_release(struct dl_phdr_info *library, size_t size, void *release) {
    (void)size;
    char path[PATH_MAX];
    const char *name = realpath(library->dlpi_name, path) ? strstr(path, "/libcuda.so.") : NULL;
    return name && sscanf(name, "/libcuda.so.%23[0-9.]", (char *)release) == 1;
}

static void show_driver(ts_cuda_card *card) {
    char release[24] = "unknown";
    dl_iterate_phdr(find_release, release);
    snprintf(card->driver_text, sizeof card->driver_text, "driver %s (CUDA %d.%d)", release,
             card->driver / 1000, card->driver % 1000 / 10);
}

static bool describe(ts_cuda_card *card) {
    struct cudaDeviceProp properties;
    if (!ts_cuda_check(cudaGetDeviceProperties(&properties, card->index), "describe card %d",
                       card->index)) {
        return false;
    }
    snprintf(card->name, sizeof card->name, "%s", properties.name);
    show_uuid(&properties.uuid, card->uuid);
    show_driver(card);
    card->capability = 10 * properties.major + properties.minor;
    card->multiprocessors = properties.multiProcessorCount;
    return true;
}

/* All of the module's kernels are built for the same architectures, so the smallest speaks for
 * them. */
static bool find_code(ts_cuda_card *card) {
    struct cudaFuncAttributes attributes;
    cudaError_t status = cudaFuncGetAttributes(&attributes, ts_cuda_mark_entry);
    bool has_none = status == cudaErrorNoKernelImageForDevice ||
                    status == cudaErrorInvalidDeviceFunction ||
                    status == cudaErrorUnsupportedPtxVersion;
    if (has_none && card->capability < 80) {
        return fail("%s is sm_%d, and tolsweep needs sm_80 or later", card->name, card->capability);
    }
    if (has_none) {
        return fail("this build has no code for %s; build with -DCMAKE_CUDA_ARCHITECTURES=%d",
                    card->name, card->capability);
    }
    if (!ts_cuda_check(status, "load a kernel on %s", card->name)) {
        return false;
    }
    card->built_for = attributes.ptxVersion;
    return true;
}

static bool make_context(const ts_cuda_card *card) {
    cudaError_t status = cudaSetDevice(card->index);
    /* A card that is full, or in exclusive mode. */
    if (status == cudaErrorMemoryAllocation || status == cudaErrorDevicesUnavailable) {
        return fail("cannot use card %d, %s: %s (%s); each job needs a context of its own, so try "
                    "fewer --jobs or ranks",
                    card->index, card->name, cudaGetErrorString(status), cudaGetErrorName(status));
    }
    /* A worker sleeps while it waits, and leaves its core to the reference. */
    return ts_cuda_check(status, "use card %d, %s", card->index, card->name) &&
           ts_cuda_check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "set up the card");
}

bool ts_cuda_take_card(int local_rank, ts_cuda_card *card) {
    *card = (ts_cuda_card){.toolkit = CUDART_VERSION};
    if (!count_cards(card)) {
        return false;
    }
    /* The runtime numbers only the cards that CUDA_VISIBLE_DEVICES or a cgroup leaves. So a rank
     * that Slurm has bound to one card gets that card. */
    card->index = local_rank % card->count;
    return describe(card) && make_context(card) && find_code(card);
}
