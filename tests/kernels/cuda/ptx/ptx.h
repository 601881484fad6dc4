/* An interpreter for the PTX that nvcc makes of the fused kernels, so that the device's build of
 * them runs where there is no card. It refuses any instruction that it does not know.
 *
 * It is stricter than a card. These end a launch: an access outside an array or off its alignment,
 * two threads that use one place with no barrier between, unless both only read, and a warp that
 * does not meet where it must. It skips ptxas, so it does not replace a run on a real card. */
#ifndef TS_TESTS_KERNELS_CUDA_PTX_H
#define TS_TESTS_KERNELS_CUDA_PTX_H

#include "core/error.h"
#include "core/memory.h"
#include "kernels/tensor_core/model.h"

/* The card's memory. Its addresses are ones that the host cannot follow. New memory is all NaN.
 * Given `host`, the card sees that memory instead. */
void *ptx_allocate(size_t size, void *host);

/* False unless this is the start of an allocation. */
bool ptx_free(void *address);

/* From now on an allocation's bytes are those of a file, which other processes may map too. */
void ptx_share(void *address, int file);

/* Where the host finds these bytes, or NULL unless one allocation holds them all. */
void *ptx_bytes(const void *address, size_t size);

typedef struct ptx_kernel ptx_kernel;

bool ptx_has_kernel(const char *text, const char *name);

/* Reads one kernel of a PTX file into the arena. */
ptx_kernel *ptx_load(const char *text, const char *name, ts_arena *arena, ts_error *error);

/* The size of a kernel's parameter, or 0 after the last. */
size_t ptx_parameter_size(const ptx_kernel *kernel, int parameter);

typedef struct ptx_launch {
    const ptx_kernel *kernel;
    int64_t blocks;
    int threads;
    void *const *arguments; /* a pointer to each parameter's value */
    ts_card card;           /* whose arithmetic mma has */
    /* Stands for ts_mma_dot, for a card that breaks its model's rules. May be NULL. */
    float (*dot)(const ts_mma *mma, const float *a, const float *b, int k, float c);
} ptx_launch;

bool ptx_run(const ptx_launch *launch, ts_error *error);

#endif
