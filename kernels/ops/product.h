/* Products of dense fp64 matrices: by OpenBLAS for references and scales, and in a fixed order for
 * inputs, which must be the same on every host. */
#ifndef TS_KERNELS_OPS_PRODUCT_H
#define TS_KERNELS_OPS_PRODUCT_H

#include "core/base.h"

/* Bits of a product's `form`. With none, c[m,n] = a[m,k] b[k,n]. */
enum {
    TS_A_TRANSPOSED = 1, /* a is stored as [k,m] */
    TS_B_TRANSPOSED = 2, /* b is stored as [n,k] */
    TS_ADD_TO_C = 4
};

enum {
    TS_PRODUCTS_PER_PASS = 32 /* that cost about as much as a pass over one element */
};

typedef void ts_product_fn(unsigned form, int64_t m, int64_t n, int64_t k, const double *a,
                           const double *b, double *c);

ts_product_fn ts_product;

/* Adds each element's terms in order of k, each by an FMA. */
ts_product_fn ts_product_in_order;

#endif
