/* Names memory that the judge holds on a card, so that a worker can open it. */
#ifndef TS_KERNELS_CUDA_HANDLE_H
#define TS_KERNELS_CUDA_HANDLE_H

typedef struct ts_card_handle {
    char bytes[64];
} ts_card_handle;

#endif
