/* The loads and stores of dtype.h. Any format converts by its row of ts_formats. The common ones
 * have loops of their own: a switch with the dtype made constant, which the compiler vectorises. */
#include "core/convert_tuned.h"
#include "core/dtype.h"
#include "core/float_bits.h"
#include "core/simd.h"

#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    SHORT_RUN = 2048 /* elements */
};

/* memcpy for the wide formats lets a caller keep an element in any eight bytes. */
TS_INLINE float load_narrow(ts_dtype dtype, const void *data, int64_t i) {
    uint16_t half = 0;
    float single = 0;
    switch (dtype) {
    case TS_E4M3:
        return ts_f32_of_e4m3(((const uint8_t *)data)[i]);
    case TS_E5M2:
        return ts_f32_of_e5m2(((const uint8_t *)data)[i]);
    case TS_E2M1:
        return ts_f32_of_e2m1(((const uint8_t *)data)[i]);
    case TS_F16:
    case TS_BF16:
        memcpy(&half, (const char *)data + 2 * i, 2);
        return dtype == TS_F16 ? ts_f32_of_f16(half) : ts_f32_of_bf16(half);
    default:
        memcpy(&single, (const char *)data + 4 * i, 4);
        return single;
    }
}

TS_INLINE void store_narrow(ts_dtype dtype, void *data, int64_t i, float value) {
    uint16_t half = 0;
    switch (dtype) {
    case TS_E4M3:
        ((uint8_t *)data)[i] = ts_e4m3_of_f32(value);
        break;
    case TS_E5M2:
        ((uint8_t *)data)[i] = ts_e5m2_of_f32(value);
        break;
    case TS_E2M1:
        ((uint8_t *)data)[i] = ts_e2m1_of_f32(value);
        break;
    case TS_F16:
    case TS_BF16:
        half = dtype == TS_F16 ? ts_f16_of_f32(value) : ts_bf16_of_f32(value);
        memcpy((char *)data + 2 * i, &half, 2);
        break;
    default:
        memcpy((char *)data + 4 * i, &value, 4);
    }
}

/* This does not read ts_formats, so that the compiler can fold it. */
TS_INLINE bool has_own_loop(ts_dtype dtype) {
    return dtype <= TS_E5M2 || dtype == TS_E2M1;
}

static double load_by_row(const ts_format *format, const void *data, int64_t i) {
    if (format->is_float) {
        return format->widen(((const uint8_t *)data)[i]);
    }
    /* The low bytes of a little-endian word are the narrower integer's. */
    int spare_bits = 64 - 8 * (int)format->size;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + format->size * (size_t)i, format->size);
    return format->lowest < 0 ? (double)((int64_t)(bits << spare_bits) >> spare_bits)
                              : (double)bits;
}

static void store_by_row(const ts_format *format, void *data, int64_t i, double value) {
    if (format->is_float) {
        ((uint8_t *)data)[i] = format->narrow(ts_f32_for_narrowing(value));
        return;
    }
    double lowest = format == &ts_formats[TS_I64] ? -0x1p62 : format->lowest;
    double largest = format == &ts_formats[TS_I64] ? 0x1p62 : format->largest;
    int64_t whole = isnan(value) ? 0 : (int64_t)rint(fmax(lowest, fmin(value, largest)));
    memcpy((char *)data + format->size * (size_t)i, &whole, format->size);
}

TS_INLINE double load(ts_dtype dtype, const void *data, int64_t i) {
    if (!has_own_loop(dtype)) {
        return load_by_row(&ts_formats[dtype], data, i);
    }
    if (dtype != TS_F64) {
        return load_narrow(dtype, data, i);
    }
    double value;
    memcpy(&value, (const char *)data + 8 * i, 8);
    return value;
}

TS_INLINE void store(ts_dtype dtype, void *data, int64_t i, double value) {
    if (!has_own_loop(dtype)) {
        store_by_row(&ts_formats[dtype], data, i, value);
    } else if (dtype == TS_F64) {
        memcpy((char *)data + 8 * i, &value, 8);
    } else {
        store_narrow(dtype, data, i, dtype == TS_F32 ? (float)value : ts_f32_for_narrowing(value));
    }
}

double ts_load(ts_dtype dtype, const void *data, int64_t index) {
    return load(dtype, data, index);
}

void ts_store(ts_dtype dtype, void *data, int64_t index, double value) {
    store(dtype, data, index, value);
}

typedef enum direction {
    LOAD_F64,
    STORE_F64,
    LOAD_F32,
    STORE_F32
} direction;

TS_INLINE void convert_run(direction way, ts_dtype dtype, const void *restrict from,
                           void *restrict to, int64_t count) {
    bool wide = dtype == TS_F64 || !has_own_loop(dtype);
    for (int64_t i = 0; i < count; i++) {
        if (way == LOAD_F64) {
            ((double *)to)[i] = load(dtype, from, i);
        } else if (way == STORE_F64) {
            store(dtype, to, i, ((const double *)from)[i]);
        } else if (way == LOAD_F32) {
            ((float *)to)[i] = wide ? (float)load(dtype, from, i) : load_narrow(dtype, from, i);
        } else if (wide) {
            store(dtype, to, i, ((const float *)from)[i]);
        } else {
            store_narrow(dtype, to, i, ((const float *)from)[i]);
        }
    }
}

TS_INLINE void convert_runs(direction way, ts_dtype dtype, char *data, ts_runs runs, char *values) {
    int64_t size = (int64_t)ts_formats[dtype].size;
    int64_t wide = way == LOAD_F64 || way == STORE_F64 ? sizeof(double) : sizeof(float);
    for (int64_t run = 0; run < runs.count; run++) {
        char *stored = data + (runs.first + run * runs.step) * size;
        char *dense = values + run * runs.length * wide;
        if (way == LOAD_F64 || way == LOAD_F32) {
            convert_run(way, dtype, stored, dense, runs.length);
        } else {
            convert_run(way, dtype, dense, stored, runs.length);
        }
    }
}

TS_INLINE void convert_dtype(direction way, ts_dtype dtype, void *data, ts_runs runs,
                             void *values) {
    switch (dtype) {
    case TS_F32:
        convert_runs(way, TS_F32, data, runs, values);
        break;
    case TS_F16:
        convert_runs(way, TS_F16, data, runs, values);
        break;
    case TS_BF16:
        convert_runs(way, TS_BF16, data, runs, values);
        break;
    case TS_F64:
        convert_runs(way, TS_F64, data, runs, values);
        break;
    case TS_E4M3:
        convert_runs(way, TS_E4M3, data, runs, values);
        break;
    case TS_E5M2:
        convert_runs(way, TS_E5M2, data, runs, values);
        break;
    case TS_E2M1:
        convert_runs(way, TS_E2M1, data, runs, values);
        break;
    default: /* scales and integers, which are few or seldom */
        convert_runs(way, dtype, data, runs, values);
        break;
    }
}

TS_INLINE void convert_way(direction way, ts_dtype dtype, void *data, const ts_runs *runs,
                           void *values) {
    if (way == LOAD_F64) {
        convert_dtype(LOAD_F64, dtype, data, *runs, values);
    } else if (way == STORE_F64) {
        convert_dtype(STORE_F64, dtype, data, *runs, values);
    } else if (way == LOAD_F32) {
        convert_dtype(LOAD_F32, dtype, data, *runs, values);
    } else {
        convert_dtype(STORE_F32, dtype, data, *runs, values);
    }
}

TS_VECTORISED(convert_any, convert_way,
              (direction way, ts_dtype dtype, void *data, const ts_runs *runs, void *values),
              (way, dtype, data, runs, values))

#if defined(__x86_64__)
/* The processor's own f16 conversions are several times as fast, and no compiler finds them. They
 * keep a NaN's payload, so it is replaced by the one that the other paths give. */
TS_FOR_AVX2 static __m256 with_payload(__m256 values, uint32_t payload) {
    __m256 signs = _mm256_and_ps(values, _mm256_set1_ps(-0.0F));
    __m256 nans = _mm256_or_ps(signs, _mm256_set1_ps(ts_f32_of_bits(payload)));
    return _mm256_blendv_ps(values, nans, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
}

TS_FOR_AVX2 static void convert_f16_run(direction way, char *halves, float *values, int64_t count) {
    int64_t whole = count & -8;
    for (int64_t i = 0; way == LOAD_F32 && i < whole; i += 8) {
        __m256 wide = _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)(halves + 2 * i)));
        _mm256_storeu_ps(values + i, with_payload(wide, 0x7fc00000U));
    }
    for (int64_t i = 0; way == STORE_F32 && i < whole; i += 8) {
        __m256 wide = with_payload(_mm256_loadu_ps(values + i), 0x7fffffffU);
        _mm_storeu_si128((__m128i_u *)(halves + 2 * i),
                         _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT));
    }
    if (whole < count) {
        convert_any(way, TS_F16, halves, &(ts_runs){whole, count - whole, 1}, values + whole);
    }
}

static inline void convert_bf16(direction way, void *data, const ts_runs *runs, void *values) {
    bool wide = ts_simd_path == TS_SIMD_AVX512;
    if (way == LOAD_F64) {
        (wide ? ts_bf16_to_f64_avx512 : ts_bf16_to_f64_avx2)(data, runs, values);
    } else if (way == LOAD_F32) {
        (wide ? ts_bf16_to_f32_avx512 : ts_bf16_to_f32_avx2)(data, runs, values);
    } else {
        (wide ? ts_bf16_from_f32_avx512 : ts_bf16_from_f32_avx2)(data, runs, values);
    }
}
#endif

/* A short run far into a tensor is one of many, and its successors are not in the cache. */
static inline void prefetch_after(ts_dtype dtype, const void *data, const ts_runs *runs) {
    size_t size = ts_formats[dtype].size;
    if (runs->first >= TS_CACHED_ELEMENTS && runs->count == 1 && runs->length <= SHORT_RUN) {
        ts_prefetch_beyond((const char *)data + size * (size_t)runs->first,
                           size * (size_t)runs->length);
    }
}

/* It writes only the side that `way` names. */
static inline void convert(direction way, ts_dtype dtype, const void *data, const ts_runs *runs,
                           const void *values) {
#if defined(__x86_64__)
    if (dtype == TS_BF16 && way != STORE_F64 && ts_simd_path != TS_SIMD_PORTABLE) {
        convert_bf16(way, (void *)data, runs, (void *)values);
        return;
    }
#endif
    prefetch_after(dtype, data, runs);
#if defined(__x86_64__)
    if (dtype == TS_F16 && (way == LOAD_F32 || way == STORE_F32) && runs->length >= 8 &&
        ts_simd_path != TS_SIMD_PORTABLE) {
        for (int64_t run = 0; run < runs->count; run++) {
            convert_f16_run(way, (char *)data + 2 * (runs->first + run * runs->step),
                            (float *)values + run * runs->length, runs->length);
        }
        return;
    }
#endif
    convert_any(way, dtype, (void *)data, runs, (void *)values);
}

void ts_load_runs(ts_dtype dtype, const void *data, const ts_runs *runs, ts_dtype wide,
                  void *values) {
    convert(wide == TS_F64 ? LOAD_F64 : LOAD_F32, dtype, data, runs, values);
}

void ts_store_runs(ts_dtype dtype, void *data, const ts_runs *runs, ts_dtype wide,
                   const void *values) {
    convert(wide == TS_F64 ? STORE_F64 : STORE_F32, dtype, data, runs, values);
}

void ts_load_f64(ts_dtype dtype, const void *data, int64_t first, int64_t count, double *values) {
    convert(LOAD_F64, dtype, data, &(ts_runs){first, count, 1}, values);
}

void ts_store_f64(ts_dtype dtype, void *data, int64_t first, int64_t count, const double *values) {
    convert(STORE_F64, dtype, data, &(ts_runs){first, count, 1}, values);
}

void ts_load_f32(ts_dtype dtype, const void *data, int64_t first, int64_t count, float *values) {
    convert(LOAD_F32, dtype, data, &(ts_runs){first, count, 1}, values);
}

void ts_store_f32(ts_dtype dtype, void *data, int64_t first, int64_t count, const float *values) {
    convert(STORE_F32, dtype, data, &(ts_runs){first, count, 1}, values);
}

TS_INLINE void pack_sized(int64_t size, const char *data, const int64_t *indices, int count,
                          char *packed) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(packed + i * size, data + indices[i] * size, (size_t)size);
    }
}

void ts_gather_f64(ts_dtype dtype, const void *data, const int64_t *indices, int count,
                   double *values) {
    _Alignas(64) char packed[TS_GATHER * sizeof(double)];
    size_t size = ts_formats[dtype].size;
    if (size == 2) {
        pack_sized(2, data, indices, count, packed);
    } else if (size == 4) {
        pack_sized(4, data, indices, count, packed);
    } else {
        pack_sized((int64_t)size, data, indices, count, packed);
    }
    ts_load_f64(dtype, packed, 0, count, values);
}
