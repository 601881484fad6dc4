/* Single elements of any float dtype, by the conversions that the host uses. */
#ifndef TS_RUNNER_DEVICE_MODULE_ARRAYS_CUH
#define TS_RUNNER_DEVICE_MODULE_ARRAYS_CUH

#include "runner/device/kernels.h"

#define TS_DEVICE static __device__ __forceinline__

TS_DEVICE int size_of(ts_dtype dtype) {
    return dtype == TS_F64 ? 8 : dtype == TS_F32 ? 4 : dtype == TS_F16 || dtype == TS_BF16 ? 2 : 1;
}

TS_DEVICE uint64_t load_code(const void *data, int size, int64_t index) {
    return size == 2   ? ((const uint16_t *)data)[index]
           : size == 4 ? ((const uint32_t *)data)[index]
           : size == 8 ? ((const uint64_t *)data)[index]
                       : ((const uint8_t *)data)[index];
}

TS_DEVICE void store_code(void *data, int size, int64_t index, uint64_t code) {
    if (size == 2) {
        ((uint16_t *)data)[index] = (uint16_t)code;
    } else if (size == 4) {
        ((uint32_t *)data)[index] = (uint32_t)code;
    } else if (size == 8) {
        ((uint64_t *)data)[index] = code;
    } else {
        ((uint8_t *)data)[index] = (uint8_t)code;
    }
}

TS_DEVICE double value_of(ts_dtype dtype, uint64_t code) {
    if (dtype == TS_F64) {
        return ts_f64_of_bits(code);
    }
    return dtype == TS_BF16   ? ts_f32_of_bf16((uint16_t)code)
           : dtype == TS_F32  ? ts_f32_of_bits((uint32_t)code)
           : dtype == TS_F16  ? ts_f32_of_f16((uint16_t)code)
           : dtype == TS_E4M3 ? ts_f32_of_e4m3((uint8_t)code)
           : dtype == TS_E5M2 ? ts_f32_of_e5m2((uint8_t)code)
           : dtype == TS_E2M1 ? ts_f32_of_e2m1((uint8_t)code)
                              : ts_f32_of_e8m0((uint8_t)code);
}

TS_DEVICE uint64_t code_of(ts_dtype dtype, double value) {
    if (size_of(dtype) > 2) {
        return dtype == TS_F64 ? ts_f64_bits(value) : ts_f32_bits((float)value);
    }
    float single = ts_f32_for_narrowing(value);
    return dtype == TS_BF16   ? ts_bf16_of_f32(single)
           : dtype == TS_F16  ? ts_f16_of_f32(single)
           : dtype == TS_E4M3 ? ts_e4m3_of_f32(single)
           : dtype == TS_E5M2 ? ts_e5m2_of_f32(single)
           : dtype == TS_E2M1 ? ts_e2m1_of_f32(single)
                              : ts_e8m0_of_f32(single);
}

TS_DEVICE double rounded_to(ts_dtype dtype, double value) {
    return value_of(dtype, code_of(dtype, value));
}

TS_DEVICE double load(ts_card_array array, int64_t index) {
    return value_of(array.dtype, load_code(array.data, size_of(array.dtype), index));
}

TS_DEVICE void store(ts_card_array array, int64_t index, double value) {
    store_code(array.data, size_of(array.dtype), index, code_of(array.dtype, value));
}

#endif
