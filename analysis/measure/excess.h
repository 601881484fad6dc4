/* The verdict's measures of one finite element of a float output. Valid C and CUDA. */
#ifndef TS_ANALYSIS_MEASURE_EXCESS_H
#define TS_ANALYSIS_MEASURE_EXCESS_H

#include "core/dtype.h"

#define TS_USUAL_SIGMAS 6.0

/* Where to take an ulp, since the gap below a power of two is half of that above it. */
TS_INLINE double ts_just_toward(double size, double outward) {
    return outward < size ? size * (1 - 0x1p-53) : size;
}

/* ts_excess_of, for a value below the format's largest. */
TS_INLINE double ts_plain_excess(const ts_format *format, double actual, double reference) {
    double size = fabs(actual);
    double outward = copysign(1.0, actual) * reference;
    double excess = fabs(outward - size) - ts_float_ulp(format, ts_just_toward(size, outward)) / 2;
    return excess < 0 ? 0 : excess;
}

/* An element's error away from zero, over its scale; 0 where it says nothing. The error is from the
 * correctly rounded reference, so elements that are not listed as inexact add 0. Adding a number
 * whose own ulp is the format's does that rounding. */
TS_INLINE double ts_lean_of(double actual, double reference, double ulp, double excess,
                            double sigma) {
    double error = actual - ((reference + ulp * 0x1.8p52) - ulp * 0x1.8p52);
    double outward = copysign(1.0, reference) * error / (sigma + ulp / 4);
    return (fabs(outward) < INFINITY) & (excess > 0) ? outward : 0;
}

#endif
