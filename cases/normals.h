/* Two random words to two standard normal draws. Valid C and CUDA. */
#ifndef TS_CASES_NORMALS_H
#define TS_CASES_NORMALS_H

#include "core/float_bits.h"

/* Box and Muller's transform. One word gives u in (0, 1], and so the radius sqrt(-2 ln u), out to
 * 6.66. With u = 2^k m, m in [sqrt(1/2), sqrt 2) and s = (m - 1) / (m + 1), ln u = k ln 2 + 2 atanh
 * s. */
TS_INLINE void ts_normal_reduce(uint32_t radial, float *k, float *s) {
    float u = ((float)(int32_t)(radial >> 1) + 0.5F) * 0x1p-31F;
    uint32_t shifted = ts_f32_bits(u) + (0x3f800000U - 0x3f3504f3U);
    float m = ts_f32_of_bits((shifted & 0x7fffffU) + 0x3f3504f3U);
    *k = (float)((int32_t)(shifted >> 23) - 127);
    *s = (m - 1) / (m + 1);
}

/* The series' first omitted term is below 2e-9. */
TS_INLINE float ts_normal_radius(float k, float s) {
    float t = s * s;
    float series = 1 + t * (1.0F / 3 + t * (1.0F / 5 + t * (1.0F / 7 + t * (1.0F / 9))));
    return sqrtf(k * -1.38629436F - 4 * s * series);
}

/* Of the other, 30 bits give an angle within 45 degrees of an axis, where Taylor's series reach
 * f32's precision, and two bits choose the half-axis. */
TS_INLINE void ts_normal_pair(float radius, uint32_t angular, float *x, float *y) {
    float angle = (float)(int32_t)(angular << 2 | 2) * (0.785398163F * 0x1p-31F);
    float t = angle * angle;
    float sine =
        angle * (1 + t * (-1.0F / 6 + t * (1.0F / 120 + t * (-1.0F / 5040 + t * (1.0F / 362880)))));
    float cosine = 1 + t * (-0.5F + t * (1.0F / 24 + t * (-1.0F / 720 + t * (1.0F / 40320))));
    float along = ts_f32_of_bits(ts_f32_bits(radius * cosine) ^ (angular & 0x80000000U));
    float across = radius * sine;
    *x = angular & 0x40000000U ? along : across;
    *y = angular & 0x40000000U ? across : along;
}

#endif
