/* NVIDIA's tensor cores, bit for bit, after Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor
 * Cores". cards.c has each card's parameters, scalar.c the rules, and vector.c the same rules made
 * fast. docs/kernels.md says which rules have been checked against measurements.
 *
 * Operands are floats that hold values of the instruction's format; tf32's low 13 bits are ignored.
 * The starting value c is first rounded to the accumulator's format. */
#ifndef TS_KERNELS_TENSOR_CORE_MODEL_H
#define TS_KERNELS_TENSOR_CORE_MODEL_H

#include "kernels/tensor_core/mma.h"

typedef enum ts_card {
    TS_NO_CARD,
    TS_V100,
    TS_A100, /* and A2 */
    TS_ADA,  /* and L40S */
    TS_H100, /* and H200 */
    TS_B200
} ts_card;

/* The arithmetic of mma.sync, or of wgmma, on these formats. False where the card lacks it. */
bool ts_mma_find(ts_card card, bool wgmma, ts_dtype operands, ts_dtype accumulator, ts_mma *mma);

/* c + a[0] b[0] + ... + a[k - 1] b[k - 1] */
float ts_mma_dot(const ts_mma *mma, const float *a, const float *b, int k, float c);

enum {
    TS_MMA_SIDE = 64, /* the most that m, n and k can be */
    TS_MMA_LANES = 16 /* columns are computed this many at a time */
};

/* c[m][n] += a[m][k] b[k][n]. The rows of b and c are `pitch` apart: n, rounded up to a multiple
 * of TS_MMA_LANES. The columns past n must be initialised, and c's end up unspecified. */
typedef struct ts_mma_product {
    int m, n, k, pitch;
    const float *a;
    int a_row_step, a_col_step;
    const float *b;
    float *c;
} ts_mma_product;

void ts_mma_multiply_add(const ts_mma *mma, const ts_mma_product *product);

/* For scalar.c and vector.c. */

enum {
    TS_WIDENED_GROUP = 32,
    TS_TF32_IGNORED_BITS = 0x1fff
};

/* Which product comes in place `i`. In each 32, a widened instruction first takes those whose k mod
 * 4 is 0 or 1, and then the others. */
static inline int ts_mma_order(const ts_mma *mma, int i) {
    int group = i / TS_WIDENED_GROUP * TS_WIDENED_GROUP;
    return mma->widened ? group + i % 16 / 2 * 4 + i % 32 / 16 * 2 + i % 2 : i;
}

#endif
