/* How one matrix instruction of one card adds its products. Plain data, valid C and CUDA. */
#ifndef TS_KERNELS_TENSOR_CORE_MMA_H
#define TS_KERNELS_TENSOR_CORE_MMA_H

#include <stdbool.h>
#include <tolsweep/kernel.h>

typedef struct ts_mma {
    ts_dtype operands;    /* TS_F32 stands for tf32 */
    ts_dtype accumulator; /* TS_F32 or TS_F16 */

    /* The rest is the card's business, and only the model reads it. */
    int block;         /* N: the products that are added in one step */
    int fraction_bits; /* F: how many bits each term keeps below the largest exponent */
    int floor;         /* the least that this exponent can be */
    bool widened;      /* fp8 that runs as two f16 blocks and an ordinary addition */
} ts_mma;

#endif
