/* The driver and its cards. */
#include "core/text.h"
#include "tests/kernels/cuda/stand_in/stand_in.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_CARDS = 8
};

static int current = -1; /* among all the machine's cards */

const char *setting(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value ? value : fallback;
}

static int open_in_folder(const char *name, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", setting("STAND_IN_FOLDER", "."), name);
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
}

bool is_struck(const char *name) {
    static long calls;
    const char *fault = setting("STAND_IN_FAULT", "");
    size_t length = strlen(name);
    if (strncmp(fault, name, length) != 0 || fault[length] != ':' ||
        ++calls != strtol(fault + length + 1, NULL, 10)) {
        return false;
    }
    int token = open_in_folder("struck", O_EXCL);
    return token >= 0 && close(token) == 0;
}

void note(const char *format, ...) {
    static int log = -1;
    log = log < 0 ? open_in_folder("log", O_APPEND) : log;
    char text[256];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    dprintf(log, "%d %d %s\n", (int)getpid(), current, text);
}

void require(bool kept, const char *rule) {
    if (!kept) {
        fprintf(stderr, "the stand-in for CUDA requires that %s\n", rule);
        abort();
    }
}

static int read_list(const char *text, int *numbers) {
    int count = 0;
    for (char *end; *text && count < MOST_CARDS; text = end + (*end != '\0')) {
        numbers[count++] = (int)strtol(text, &end, 10);
    }
    return count;
}

/* The machine's numbers of the cards that this process sees. */
static int list_visible(int *cards) {
    int capabilities[MOST_CARDS];
    int all = read_list(setting("STAND_IN_CARDS", "90"), capabilities);
    int named = read_list(setting("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7"), cards);
    int count = 0;
    while (count < named && cards[count] >= 0 && cards[count] < all) {
        count++;
    }
    return count;
}

static int card_of(int device) {
    int cards[MOST_CARDS] = {0};
    require(device >= 0 && device < list_visible(cards), "a device's number is a visible card's");
    return cards[device];
}

static int capability_of(int card) {
    int capabilities[MOST_CARDS] = {0};
    read_list(setting("STAND_IN_CARDS", "90"), capabilities);
    return capabilities[card];
}

int current_capability(void) {
    require(current >= 0, "a card is chosen before it is used");
    return capability_of(current);
}

ts_card current_model(void) {
    static const char *const names[] = {"none", "v100", "a100", "ada", "h100", "b200"};
    int named = ts_name_find(TS_ALL_NAMES(names), setting("STAND_IN_MODEL", "none"));
    int capability = current_capability();
    if (named > 0) {
        return (ts_card)named;
    }
    return capability < 89 ? TS_A100 : capability == 89 ? TS_ADA : TS_H100;
}

static int driver_version(void) {
    const char *given = getenv("STAND_IN_DRIVER");
    return given ? (int)strtol(given, NULL, 10) : CUDART_VERSION;
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    ENTER(cudaErrorUnknown);
    *driverVersion = driver_version();
    return cudaSuccess;
}

/* Like the real one, it leaves the count unwritten when it fails. */
cudaError_t cudaGetDeviceCount(int *count) {
    ENTER(cudaErrorUnknown);
    int cards[MOST_CARDS];
    if (driver_version() / 1000 < CUDART_VERSION / 1000) {
        return cudaErrorInsufficientDriver;
    }
    if (list_visible(cards) == 0) {
        return cudaErrorNoDevice;
    }
    *count = list_visible(cards);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    ENTER(cudaErrorUnknown);
    int card = card_of(device);
    int capability = capability_of(card);
    *prop = (struct cudaDeviceProp){
        .major = capability / 10, .minor = capability % 10, .multiProcessorCount = 1};
    snprintf(prop->name, sizeof prop->name, "Stand-in %d", card);
    memset(prop->uuid.bytes, 0xa0 + card, sizeof prop->uuid.bytes);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    ENTER(cudaErrorDevicesUnavailable);
    if (current != card_of(device)) {
        require(current < 0 || !has_memory(), "a process holds memory on one card at a time");
        current = card_of(device);
        note("context");
    }
    return cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    ENTER(cudaErrorUnknown);
    require(current >= 0 && (flags & ~cudaDeviceMask) == 0, "flags are valid, and have a card");
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void) {
    return poison;
}

#define NAMED(error) \
    { error, #error }

const char *cudaGetErrorName(cudaError_t error) {
    static const struct {
        cudaError_t error;
        const char *name;
    } names[] = {NAMED(cudaErrorMemoryAllocation), NAMED(cudaErrorIllegalAddress),
                 NAMED(cudaErrorLaunchOutOfResources), NAMED(cudaErrorDevicesUnavailable),
                 NAMED(cudaErrorNotReady)};
    for (int i = 0; i < TS_COUNT(names); i++) {
        if (names[i].error == error) {
            return names[i].name;
        }
    }
    return "cudaErrorUnknown";
}

const char *cudaGetErrorString(cudaError_t error) {
    (void)error;
    return "the stand-in refuses";
}
