/* Guarded and poisoned memory on the card, for what a PyTorch kernel allocates. */
#ifndef TS_KERNELS_CUDA_MODULE_GUARDED_H
#define TS_KERNELS_CUDA_MODULE_GUARDED_H

#include "kernels/cuda/module/card.h"

#include <sys/types.h>

/* The pair that torch.cuda.memory.CUDAPluggableAllocator takes. Any thread may call them. The first
 * gives NULL when the card is full. */
void *ts_cuda_allocate(ssize_t size, int device, cudaStream_t stream);
void ts_cuda_free(void *data, size_t size, int device, cudaStream_t stream);

/* See ts_cuda_module. */
void ts_cuda_set_poison(int poison);
bool ts_cuda_check_allocations(ts_cuda_overrun *overrun);

#endif
