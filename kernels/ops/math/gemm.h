/* Products of dense fp64 matrices, for references, error bounds and derived inputs. A BLAS would
 * add in an order of its own for each processor; these have the same bits on every host. */
#ifndef TS_KERNELS_OPS_MATH_GEMM_H
#define TS_KERNELS_OPS_MATH_GEMM_H

#include "core/base.h"

/* Bits of a product's `form`. With none, c[m,n] = a[m,k] b[k,n]. */
enum {
    TS_A_TRANSPOSED = 1, /* a is stored as [k,m] */
    TS_B_TRANSPOSED = 2, /* b is stored as [n,k] */
    TS_ADD_TO_C = 4
};

enum {
    /* Terms that are summed apart, so a long sum rounds less often. It must never change: stored
     * case texts of sdpa_backward owe it the bits of their `out` and `lse`. */
    TS_PRODUCT_BLOCK = 128,
    TS_PRODUCTS_PER_PASS = 32 /* that cost about as much as a pass over one element */
};

/* For each element, whatever m and n are:
 *
 *     for each block of terms:
 *         sum = 0
 *         for each l in the block: sum = fma(a[i,l], b[l,j], sum)
 *         c[i,j] += sum
 */
void ts_product(unsigned form, int64_t m, int64_t n, int64_t k, const double *a, const double *b,
                double *c);

#endif
