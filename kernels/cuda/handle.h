/* What the judge and a worker must agree on about a card's memory. */
#ifndef TS_KERNELS_CUDA_HANDLE_H
#define TS_KERNELS_CUDA_HANDLE_H

enum {
    TS_CARD_PAGE =
        2 << 20 /* the driver maps whole pages, and shares them with all that they hold */
};

/* Names memory that the judge holds, so that a worker can open it. */
typedef struct ts_card_handle {
    char bytes[64];
} ts_card_handle;

#endif
