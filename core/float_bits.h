/* Conversions between f32 and the narrow formats, one value at a time. They round to nearest even,
 * keep subnormals, and have no branches, so loops over them vectorise. Valid C and CUDA. */
#ifndef TS_CORE_FLOAT_BITS_H
#define TS_CORE_FLOAT_BITS_H

#include "core/base.h"

#include <string.h>

TS_INLINE uint32_t ts_f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TS_INLINE float ts_f32_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TS_INLINE uint64_t ts_f64_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TS_INLINE double ts_f64_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For the exponent of a normal f64. */
TS_INLINE double ts_power_of_two(int exponent) {
    return ts_f64_of_bits((uint64_t)(exponent + 1023) << 52);
}

/* An f32 that rounds to any format of at most 11 fraction bits as `value` itself would. It keeps 13
 * fraction bits and makes the last one odd if any were lost, so that it never becomes a tie. So few
 * bits convert exactly even below f32's normal range, as far down as bf16 reaches. */
TS_INLINE float ts_f32_for_narrowing(double value) {
    const uint64_t lost = (1ULL << 39) - 1;
    uint64_t bits = ts_f64_bits(value);
    return (float)ts_f64_of_bits((bits | ((bits & lost) + lost)) & ~lost);
}

/* The code of |value| in a format with these fraction bits and bias, and no upper limit. */
TS_INLINE uint32_t ts_narrow_magnitude(float value, int fraction, int bias) {
    uint32_t magnitude = ts_f32_bits(value) & 0x7fffffffU;
    int shift = 23 - fraction;
    uint32_t to_even = (1U << (shift - 1)) - 1 + ((magnitude >> shift) & 1);
    uint32_t normal = (magnitude + to_even - ((uint32_t)(127 - bias) << 23)) >> shift;
    /* Adding a number whose ulp is the format's smallest subnormal does that rounding. */
    uint32_t carrier = (uint32_t)(128 - bias + shift) << 23;
    uint32_t subnormal = ts_f32_bits(ts_f32_of_bits(magnitude) + ts_f32_of_bits(carrier)) - carrier;
    return magnitude < ((uint32_t)(128 - bias) << 23) ? subnormal : normal;
}

/* The value of a finite code without its sign. It avoids f32 subnormals, which are slow. */
TS_INLINE float ts_widen_magnitude(uint32_t code, int fraction, int bias) {
    uint32_t normal = (code << (23 - fraction)) + ((uint32_t)(127 - bias) << 23);
    float smallest = ts_f32_of_bits((uint32_t)(128 - bias - fraction) << 23);
    float subnormal = (float)(int32_t)code * smallest;
    return code < (1U << fraction) ? subnormal : ts_f32_of_bits(normal);
}

TS_INLINE uint32_t ts_narrow(float value, int width, int fraction, int bias, uint32_t overflow) {
    uint32_t bits = ts_f32_bits(value);
    uint32_t nan = (1U << (width - 1)) - 1;
    uint32_t code = ts_narrow_magnitude(value, fraction, bias);
    code = code < overflow ? code : overflow;
    code = (bits & 0x7fffffffU) > 0x7f800000U ? nan : code;
    return code | ((bits >> 31) << (width - 1));
}

/* `infinity` is 0 for a format that has none; then only the top code is not finite. */
TS_INLINE float ts_widen(uint32_t code, int width, int fraction, int bias, uint32_t infinity) {
    uint32_t top = (1U << (width - 1)) - 1;
    uint32_t magnitude = code & top;
    uint32_t finite = ts_f32_bits(ts_widen_magnitude(magnitude, fraction, bias));
    uint32_t special = magnitude == infinity ? 0x7f800000U : 0x7fc00000U;
    uint32_t bits = magnitude < (infinity ? infinity : top) ? finite : special;
    return ts_f32_of_bits(bits | ((code >> (width - 1)) << 31));
}

TS_INLINE uint16_t ts_bf16_of_f32(float value) {
    /* Settling NaN before the rounding, not after it, vectorises twice as well. */
    uint32_t nan = (ts_f32_bits(value) & 0x80000000U) | 0x7fff0000U;
    uint32_t bits = value != value ? nan : ts_f32_bits(value);
    return (uint16_t)((bits + 0x7fffU + ((bits >> 16) & 1)) >> 16);
}

TS_INLINE float ts_f32_of_bf16(uint16_t code) {
    return ts_f32_of_bits((uint32_t)code << 16);
}

TS_INLINE uint16_t ts_f16_of_f32(float value) {
    return (uint16_t)ts_narrow(value, 16, 10, 15, 0x7c00);
}

TS_INLINE float ts_f32_of_f16(uint16_t code) {
    return ts_widen(code, 16, 10, 15, 0x7c00);
}

/* Overflow gives NaN, as in PyTorch and ml_dtypes. */
TS_INLINE uint8_t ts_e4m3_of_f32(float value) {
    return (uint8_t)ts_narrow(value, 8, 3, 7, 0x7f);
}

TS_INLINE float ts_f32_of_e4m3(uint8_t code) {
    return ts_widen(code, 8, 3, 7, 0);
}

TS_INLINE uint8_t ts_e5m2_of_f32(float value) {
    return (uint8_t)ts_narrow(value, 8, 2, 15, 0x7c);
}

TS_INLINE float ts_f32_of_e5m2(uint8_t code) {
    return ts_widen(code, 8, 2, 15, 0x7c);
}

/* e2m1 has only finite values. As in ml_dtypes, overflow saturates and a NaN becomes the zero of
 * the other sign. */
TS_INLINE uint8_t ts_e2m1_of_f32(float value) {
    uint32_t sign = ts_f32_bits(value) >> 31 << 3;
    uint32_t code = ts_narrow_magnitude(value, 1, 1);
    return (uint8_t)(value != value ? sign ^ 8 : sign | (code < 7 ? code : 7));
}

/* A byte that is no code reads as NaN, so that the gaps around a tensor spoil what reads them. */
TS_INLINE float ts_f32_of_e2m1(uint8_t code) {
    uint32_t bits = ts_f32_bits(ts_widen_magnitude(code & 7U, 1, 1)) | (uint32_t)(code >> 3) << 31;
    return ts_f32_of_bits(code < 16 ? bits : 0x7fc00000U);
}

/* e8m0 has no sign and no zero, so those give NaN, as overflow does. Ties go up, as in ml_dtypes
 * and PyTorch. Its least value, 2^-127, is subnormal in f32. */
TS_INLINE uint8_t ts_e8m0_of_f32(float value) {
    uint32_t bits = ts_f32_bits(value);
    uint32_t code = (bits + (bits < 0x800000U ? 0x200000U : 0x400000U)) >> 23;
    return (uint8_t)(bits > 0 && bits < 0x7f800000U ? code : 255);
}

TS_INLINE float ts_f32_of_e8m0(uint8_t code) {
    return ts_f32_of_bits(code == 255 ? 0x7fc00000U : code == 0 ? 0x400000U : (uint32_t)code << 23);
}

#endif
