/* What the judge asks of the CUDA module. Each job has a stream of its own, and uses it from the
 * thread that started it. Every function returns NULL, or CUDA's message. */
#ifndef TS_RUNNER_DEVICE_MODULE_H
#define TS_RUNNER_DEVICE_MODULE_H

#include "kernels/cuda/handle.h"
#include "runner/device/kernels.h"

typedef enum ts_copy_direction {
    TS_TO_CARD,
    TS_TO_HOST,
    TS_WITHIN_CARD
} ts_copy_direction;

typedef struct ts_judge_module {
    const char *(*start)(int card, void **stream);
    const char *(*stop)(void *stream);

    const char *(*count_memory)(size_t *unused, size_t *total);
    const char *(*allocate)(size_t size, void **data);
    const char *(*release)(void *data);
    const char *(*share)(void *data, ts_card_handle *handle);

    /* These queue their work. */
    const char *(*copy)(void *stream, ts_copy_direction direction, void *to, const void *from,
                        size_t size);
    const char *(*fill)(void *stream, void *to, int byte, size_t size);
    /* A product's items are its thread blocks. */
    const char *(*launch)(void *stream, ts_card_kernel kernel, int64_t items,
                          const void *parameters);
    const char *(*wait)(void *stream);
} ts_judge_module;

#endif
