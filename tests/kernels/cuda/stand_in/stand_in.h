/* A stand-in for CUDA's runtime, linked with the real module's objects. Kernels run from their PTX.
 *
 * Nothing queued happens before someone waits for it, so a missing wait gives wrong answers. What
 * CUDA forbids, or leaves undefined, aborts the process. The environment sets the scene:
 *
 *   STAND_IN_CARDS    each card's compute capability: "90,80". CUDA_VISIBLE_DEVICES picks from them
 *   STAND_IN_DRIVER   the driver's CUDA version (default: the toolkit's)
 *   STAND_IN_MEMORY   bytes on each card
 *   STAND_IN_MODEL    whose tensor cores a card has, if not those of its capability: "a100"
 *   STAND_IN_QUIRK    a rule of the model that the cards break: see quirks.c
 *   STAND_IN_FAULT    "cudaMalloc:3": the third such call of a process fails, once in the whole
 *                     run. "kernel:3" and "hang:3" strike the third fused kernel when it runs
 *   STAND_IN_SKIPS    a kernel that the cards never run: "ts_judge_clear_tile"
 *   STAND_IN_PTX      the architecture whose PTX runs: 90 or 100
 *   STAND_IN_FOLDER   where `log` gets a line for each context, copy and kernel, and where `struck`
 *                     shows that the fault has happened */
#ifndef TS_TESTS_KERNELS_CUDA_STAND_IN_H
#define TS_TESTS_KERNELS_CUDA_STAND_IN_H

#include "tests/kernels/cuda/ptx/ptx.h"

#include <cuda_runtime_api.h>

/* scene.c */

/* A variable's value, or `fallback` where it is unset. */
const char *setting(const char *name, const char *fallback);

/* Whether STAND_IN_FAULT strikes this call. */
bool is_struck(const char *name);

void note(const char *format, ...) TS_PRINTF(1, 2);

/* Aborts unless the module has kept this rule. */
void require(bool kept, const char *rule);

/* Of the current card. */
int current_capability(void);
ts_card current_model(void);

/* stream.c */

/* The error of a poisoned context, which every later call returns. */
extern cudaError_t poison;

/* Jobs are threads of one process. They take turns, and all their streams are one. */
int take_turn(void);
void end_turn(const int *turn);

#define ENTER(failure)                                                       \
    __attribute__((cleanup(end_turn), unused)) const int turn = take_turn(); \
    do {                                                                     \
        if (poison) {                                                        \
            return poison;                                                   \
        }                                                                    \
        if (is_struck(__func__)) {                                           \
            return failure;                                                  \
        }                                                                    \
    } while (0)

void queue_copy(cudaStream_t stream, void *to, const void *from, size_t size);

/* The default stream is in order with the module's, so it shares that queue. */
void queue_fill(cudaStream_t stream, void *to, int byte, size_t size);

/* Does all that is queued. */
cudaError_t drain(void);

/* memory.c */

bool has_memory(void);

/* quirks.c */

float dot_with_quirk(const ts_mma *mma, const float *a, const float *b, int k, float c);

#endif
