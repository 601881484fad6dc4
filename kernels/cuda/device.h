/* A worker's card. This side needs no CUDA to build: it loads the module when a card is asked for.
 *
 * A provider need only set ts_kernel.device to TS_CUDA. Its calls then carry pointers to the card's
 * memory, the stream to launch on, and scratch on the card, and that card is current. */
#ifndef TS_KERNELS_CUDA_DEVICE_H
#define TS_KERNELS_CUDA_DEVICE_H

#include "kernels/cuda/module.h"
#include "kernels/fused/fused.h"

typedef struct ts_cuda_device {
    const ts_cuda_module *module;
    ts_cuda_card card;
} ts_cuda_device;

/* Takes a card for this process, unless it has one. Fails, with the fix, where there is no module,
 * no driver, no card, or no code for the card. */
bool ts_cuda_start(int local_rank, ts_error *error);

/* The process's card, or NULL. A worker has one before it opens any kernel for --device cuda. */
const ts_cuda_device *ts_cuda(void);

/* The variant of `fused` that models this card, such as "h100", or NULL. */
const char *ts_cuda_model(const ts_cuda_card *card);

/* Moves a parsed fused kernel to the card. */
bool ts_cuda_adopt(ts_fused *fused, ts_error *error);

#endif
