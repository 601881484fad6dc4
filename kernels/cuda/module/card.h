/* Choosing and describing the card, and the module's record of its first failure. */
#ifndef TS_KERNELS_CUDA_MODULE_CARD_H
#define TS_KERNELS_CUDA_MODULE_CARD_H

#include "core/base.h"
#include "kernels/cuda/module.h"

#include <cuda_runtime_api.h>

extern ts_cuda_failure ts_cuda_first_failure;

/* False for a failed status, which is recorded as "cannot DOING: ..." if it is the first. */
bool ts_cuda_check(cudaError_t status, const char *doing, ...) TS_PRINTF(2, 3);

/* Fills all of `card` but its stream. */
bool ts_cuda_take_card(int local_rank, ts_cuda_card *card);

#endif
