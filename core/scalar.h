/* Small functions of two numbers that several modules need. */
#ifndef TS_CORE_SCALAR_H
#define TS_CORE_SCALAR_H

#include "core/base.h"

/* As ==, but NaN is the same as NaN. */
static inline bool ts_same_number(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static inline int64_t ts_gcd(int64_t a, int64_t b) {
    return b == 0 ? a : ts_gcd(b, a % b);
}

#endif
