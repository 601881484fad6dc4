/* The oracle's arithmetic, and its view of the problem in hand, for the files that it is made of.
 * Numbers last until oracle_solve returns. */
#ifndef TS_TESTS_KERNELS_OPS_ORACLE_PARTS_H
#define TS_TESTS_KERNELS_OPS_ORACLE_PARTS_H

#include "core/tensor.h"

#include <math.h>
#include <mpfr.h>

typedef mpfr_ptr num;

typedef struct softmax_row {
    num *p, *log_p;
    num lse;
} softmax_row;

num of(double value);
double value_of(num x);
num binary(int (*operation)(num, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), num a, num b);
num unary(int (*operation)(num, mpfr_srcptr, mpfr_rnd_t), num a);
num plus(num a, num b);
num minus(num a, num b);
num times(num a, num b);
num over(num a, double b);
num narrowed(num x);
bool narrows(void); /* whether `narrowed` is coarser than the other roundings */
num *zeros(int64_t count);
const ts_tensor *tensor_named(const char *name);
num input_or(const char *name, int64_t index, double absent);
num input(const char *name, int64_t index);
void output(const char *name, int64_t index, num value);
int64_t dim(const char *name);
double option(const char *name, double absent);
num *input_row(const char *name, int64_t row, int64_t length);
num total(const num *x, int64_t count);
num dot(const num *x, const num *y, int64_t count);
softmax_row softmax_of(const num *x, int64_t count);

/* oracle_attention.c */
void oracle_sdpa(void);
void oracle_sdpa_backward(void);

#endif
