/* What a worker asks of the CUDA module: the only code that calls CUDA's runtime, kept in a library
 * of its own so that one install works with or without a driver. A process uses one card, and one
 * stream on it, from one thread.
 *
 * Every CUDA call is checked. The first failure is kept, and from then on every function fails:
 * a context cannot be fixed, so the worker reports `failure` and ends. */
#ifndef TS_KERNELS_CUDA_MODULE_H
#define TS_KERNELS_CUDA_MODULE_H

#include "kernels/cuda/handle.h"
#include "kernels/fused/primitives/launch.h"

typedef struct ts_cuda_card {
    int index, count; /* among the cards that this process can see */
    char name[256];
    char uuid[48];
    int capability;       /* 90 for sm_90 */
    int built_for;        /* the architecture whose instructions the fused kernels use here */
    int driver, toolkit;  /* their CUDA versions: 13000 for 13.0 */
    char driver_text[64]; /* "driver 580.65.06 (CUDA 13.0)" */
    int multiprocessors;
    void *stream;
} ts_cuda_card;

typedef struct ts_cuda_failure {
    char message[512]; /* empty while all is well */
    int call;          /* of the batch, or -1 where no one call is to blame */
} ts_cuda_failure;

/* A write in the guards of memory that a kernel allocated. */
typedef struct ts_cuda_overrun {
    bool found;
    size_t size;      /* of that memory */
    ptrdiff_t offset; /* of the write, from its start */
    bool went_far;    /* some write was in the outer half of a guard, and so perhaps beyond it */
} ts_cuda_overrun;

typedef struct ts_cuda_module {
    const ts_cuda_failure *failure;

    /* Takes the card whose turn this local rank has, and makes it current. */
    bool (*start)(int local_rank, ts_cuda_card *card);
    /* Loads the fused kernels now, so that no call's time or timeout includes that. */
    bool (*load_kernels)(void);

    /* Pins the memory that batches come from, in place of the last. NULL only unpins. */
    bool (*pin)(void *host, size_t size);

    /* A batch: upload; for each call, begin_call, its work and end_call; wait; download. `upload`
     * returns the device's copy. Nothing waits for the card before `wait`. */
    void *(*upload)(const void *host, size_t size, int calls);
    /* In place of `upload`, for tensors that the judge has put on the card. Then download 0 bytes.
     */
    void *(*open_resident)(const ts_card_handle *handle, int calls);
    bool (*begin_call)(int call);
    void *(*scratch)(size_t bytes);
    bool (*launch)(const ts_kernel_launch *launch);
    bool (*end_call)(int call);
    /* Call it after a failure too: it may find that an earlier call was the cause. */
    bool (*wait)(void);
    bool (*download)(void *host, size_t size);
    bool (*time_call)(int call, double *seconds);

    /* For the memory that a kernel gets from the allocator in module/guarded.h: the byte that fills
     * it, and the first overrun since the last check. If there is any such memory, the check waits
     * for the card. */
    void (*set_poison)(int poison);
    bool (*check_allocations)(ts_cuda_overrun *overrun);
} ts_cuda_module;

#endif
