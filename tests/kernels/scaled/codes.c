/* The conversions of core/float_bits.h, for ctypes. */
#include "core/float_bits.h"

#define EXPORT_FORMAT(name)                                              \
    void widen_##name(const uint8_t *codes, float *values, int count);   \
    void widen_##name(const uint8_t *codes, float *values, int count) {  \
        for (int i = 0; i < count; i++) {                                \
            values[i] = ts_f32_of_##name(codes[i]);                      \
        }                                                                \
    }                                                                    \
    void narrow_##name(const float *values, uint8_t *codes, int count);  \
    void narrow_##name(const float *values, uint8_t *codes, int count) { \
        for (int i = 0; i < count; i++) {                                \
            codes[i] = ts_##name##_of_f32(values[i]);                    \
        }                                                                \
    }

EXPORT_FORMAT(e2m1)
EXPORT_FORMAT(e8m0)
EXPORT_FORMAT(e4m3)
EXPORT_FORMAT(e5m2)
