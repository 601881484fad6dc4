/* A fault on the card is reported long after the launch, and without a name. A mark in the host's
 * memory before each call tells which one had begun. */
#include "kernels/cuda/module/entries.h"

extern "C" __global__ void ts_mark(int *place, int value) {
    *place = value;
    __threadfence_system();
}

const void *const ts_cuda_mark_entry = (const void *)ts_mark;
