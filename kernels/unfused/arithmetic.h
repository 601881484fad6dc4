/* The operations of a decomposition, one rounding each. Values travel as doubles, so that one
 * source serves f32 and f64; under `single` each of them is exactly an f32. */
#ifndef TS_KERNELS_UNFUSED_ARITHMETIC_H
#define TS_KERNELS_UNFUSED_ARITHMETIC_H

#include "core/base.h"

#include <math.h>

/* Passed by value, so that the compiler lifts its tests out of a loop. */
typedef struct ts_arithmetic {
    bool single;     /* round to f32, and not to f64 */
    bool fma;        /* a b + c is rounded once */
    bool reciprocal; /* a / b is a (1 / b) */
} ts_arithmetic;

static inline double rounded(ts_arithmetic in, double value) {
    return in.single ? (float)value : value;
}

static inline double add(ts_arithmetic in, double a, double b) {
    return in.single ? (float)a + (float)b : a + b;
}

static inline double subtract(ts_arithmetic in, double a, double b) {
    return in.single ? (float)a - (float)b : a - b;
}

static inline double multiply(ts_arithmetic in, double a, double b) {
    return in.single ? (float)a * (float)b : a * b;
}

static inline double multiply_add(ts_arithmetic in, double a, double b, double c) {
    if (in.fma) {
        return in.single ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    }
    return add(in, multiply(in, a, b), c);
}

static inline double quotient(ts_arithmetic in, double a, double b) {
    return in.single ? (float)a / (float)b : a / b;
}

static inline double divide(ts_arithmetic in, double a, double b) {
    return in.reciprocal ? multiply(in, a, quotient(in, 1, b)) : quotient(in, a, b);
}

static inline double root(ts_arithmetic in, double value) {
    return in.single ? sqrtf((float)value) : sqrt(value);
}

#endif
