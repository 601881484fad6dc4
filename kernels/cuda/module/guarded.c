#include "kernels/cuda/module/guarded.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    /* On each side. It is a multiple of 512, which is how PyTorch aligns its own blocks. */
    GUARD = 16384,
    /* Freed blocks wait for one check together, unless they come to this much. */
    MOST_FREED_BYTES = 256 << 20,
    MOST_SPARE_BYTES = 512 << 20
};

typedef enum block_state {
    TAKEN,
    FREED, /* work on any stream may still use it, and its guards are yet to be checked */
    SPARE
} block_state;

typedef struct block {
    struct block *next;
    char *start;
    size_t capacity, size;
    int device;
    int pattern; /* the byte that fills the guards */
    block_state state;
} block;

static struct {
    block *blocks;
    int poison;
    unsigned serial; /* of blocks in this call */
    ts_cuda_overrun overrun;
    unsigned char guard[GUARD];
} the = {.poison = 0xff};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static size_t bytes_in(block_state state) {
    size_t bytes = 0;
    for (const block *b = the.blocks; b; b = b->next) {
        bytes += b->state == state ? b->capacity : 0;
    }
    return bytes;
}

static bool fill(void *data, int byte, size_t size, cudaStream_t stream) {
    return ts_cuda_check(cudaMemsetAsync(data, byte, size, stream), "fill memory on the card");
}

static bool fill_guards(const block *b, cudaStream_t stream) {
    return fill(b->start, b->pattern, GUARD, stream) &&
           fill(b->start + GUARD + b->size, b->pattern, GUARD, stream);
}

static bool wait_for_card(void) {
    return ts_cuda_check(cudaDeviceSynchronize(), "finish the kernel");
}

static bool is_all(const unsigned char *bytes, size_t size, int value) {
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* `offset` is the guard's, from the data. Broken guards are filled again, so that no later call is
 * charged for them. */
static bool check_guard(const block *b, ptrdiff_t offset) {
    if (!ts_cuda_check(
            cudaMemcpy(the.guard, b->start + GUARD + offset, GUARD, cudaMemcpyDeviceToHost),
            "copy a guard from the card")) {
        return false;
    }
    if (is_all(the.guard, GUARD, b->pattern)) {
        return true;
    }
    int first = 0;
    while (the.guard[first] == b->pattern) {
        first++;
    }
    if (!the.overrun.found) {
        the.overrun = (ts_cuda_overrun){true, b->size, offset + first};
    }
    the.overrun.went_far |=
        !is_all(the.guard + (offset < 0 ? 0 : GUARD / 2), GUARD / 2, b->pattern);
    return fill(b->start + GUARD + offset, b->pattern, GUARD, NULL) && wait_for_card();
}

static bool release_spares(void) {
    bool fine = true;
    for (block **link = &the.blocks; fine && *link;) {
        block *b = *link;
        if (b->state != SPARE) {
            link = &b->next;
            continue;
        }
        fine = ts_cuda_check(cudaFree(b->start), "free memory on the card");
        *link = b->next;
        free(b);
    }
    return fine;
}

/* Checks the freed blocks, which may then be used again, and perhaps the taken ones. */
static bool check_blocks(bool taken_too) {
    bool fine = wait_for_card();
    for (block *b = the.blocks; fine && b; b = b->next) {
        if (b->state == FREED || (b->state == TAKEN && taken_too)) {
            fine = check_guard(b, (ptrdiff_t)b->size) && check_guard(b, -GUARD);
            b->state = b->state == FREED ? SPARE : TAKEN;
        }
    }
    return fine && (bytes_in(SPARE) <= MOST_SPARE_BYTES || release_spares());
}

/* Rounded up by at most an eighth, so that a block suits the sizes near its own. */
static size_t capacity_for(size_t size) {
    size_t needed = size + 2 * (size_t)GUARD;
    size_t step = GUARD;
    while (step * 16 < needed) {
        step *= 2;
    }
    return ts_align_up(needed, step);
}

static block *new_block(size_t capacity, int device) {
    block *b = malloc(sizeof *b);
    void *start;
    if (!b || cudaMalloc(&start, capacity) != cudaSuccess) {
        (void)cudaGetLastError();
        free(b);
        return NULL;
    }
    *b = (block){the.blocks, start, capacity, .device = device, .state = SPARE};
    the.blocks = b;
    return b;
}

static block *find_block(size_t capacity, int device) {
    for (block *b = the.blocks; b; b = b->next) {
        if (b->state == SPARE && b->capacity == capacity && b->device == device) {
            return b;
        }
    }
    block *b = new_block(capacity, device);
    if (!b && check_blocks(false) && release_spares()) {
        b = new_block(capacity, device);
    }
    if (!b) {
        ts_cuda_check(cudaErrorMemoryAllocation, "get %zu MiB on the card for a tensor",
                      capacity >> 20);
    }
    return b;
}

static void *allocate(size_t size, int device, cudaStream_t stream) {
    bool fine = bytes_in(FREED) <= MOST_FREED_BYTES || check_blocks(false);
    block *b = fine ? find_block(capacity_for(size), device) : NULL;
    if (!b) {
        return NULL;
    }
    b->state = TAKEN;
    b->size = size;
    /* Huge in every float format. It differs from block to block, and from the guards of the
     * inputs, so that a copy with no mask changes the guard that it writes. */
    b->pattern = 0xf6 + (int)(the.serial++ % 9);
    char *data = b->start + GUARD;
    return fill_guards(b, stream) && fill(data, the.poison, size, stream) ? data : NULL;
}

void *ts_cuda_allocate(ssize_t size, int device, cudaStream_t stream) {
    pthread_mutex_lock(&mutex);
    void *data = size > 0 ? allocate((size_t)size, device, stream) : NULL;
    pthread_mutex_unlock(&mutex);
    return data;
}

void ts_cuda_free(void *data, size_t size, int device, cudaStream_t stream) {
    (void)size, (void)device, (void)stream;
    pthread_mutex_lock(&mutex);
    for (block *b = the.blocks; b; b = b->next) {
        b->state = b->start + GUARD == data ? FREED : b->state;
    }
    pthread_mutex_unlock(&mutex);
}

void ts_cuda_set_poison(int poison) {
    pthread_mutex_lock(&mutex);
    the.poison = poison;
    the.serial = 0;
    pthread_mutex_unlock(&mutex);
}

bool ts_cuda_check_allocations(ts_cuda_overrun *overrun) {
    pthread_mutex_lock(&mutex);
    bool fine = !the.blocks || check_blocks(true);
    *overrun = the.overrun;
    the.overrun.found = false;
    pthread_mutex_unlock(&mutex);
    return fine;
}
