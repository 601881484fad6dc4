#include "core/dtype.h"

#include "core/float_bits.h"
#include "core/text.h"

#include <float.h>
#include <math.h>
#include <strings.h>

const ts_format ts_formats[TS_DTYPE_COUNT] = {
    [TS_F32] = {"f32", "float32", "F32", 4, true, true, 23, -126, FLT_MAX, -FLT_MAX, true},
    [TS_F16] = {"f16", "float16", "F16", 2, true, true, 10, -14, 65504, -65504, true},
    [TS_BF16] = {"bf16", "bfloat16", "BF16", 2, true, true, 7, -126, 0x1.fep127, -0x1.fep127, true},
    [TS_F64] = {"f64", "float64", "F64", 8, true, true, 52, -1022, DBL_MAX, -DBL_MAX, true},
    [TS_E4M3] = {"e4m3", "float8_e4m3fn", "F8_E4M3", 1, true, false, 3, -6, 448, -448, true},
    [TS_E5M2] = {"e5m2", "float8_e5m2", "F8_E5M2", 1, true, true, 2, -14, 57344, -57344, true},
    [TS_I64] = {"i64", "int64", "I64", 8, false, false, 0, 0, 0x1p53, -0x1p53},
    [TS_E2M1] = {"e2m1", "float4_e2m1fn", "F4", 1, true, false, 1, 0, 6, -6},
    [TS_E8M0] = {"e8m0", "float8_e8m0fnu", "F8_E8M0", 1, true, false, 0, -127, 0x1p127, 0x1p-127,
                 .widen = ts_f32_of_e8m0, .narrow = ts_e8m0_of_f32},
    [TS_I32] = {"i32", "int32", "I32", 4, false, false, 0, 0, INT32_MAX, INT32_MIN},
    [TS_I8] = {"i8", "int8", "I8", 1, false, false, 0, 0, INT8_MAX, INT8_MIN},
    [TS_U8] = {"u8", "uint8", "U8", 1, false, false, 0, 0, UINT8_MAX, 0},
};

static const struct {
    const char *name;
    ts_dtype dtype;
} aliases[] = {
    {"fp32", TS_F32},      {"float", TS_F32},   {"single", TS_F32},   {"fp16", TS_F16},
    {"half", TS_F16},      {"fp64", TS_F64},    {"double", TS_F64},   {"long", TS_I64},
    {"fp8_e4m3", TS_E4M3}, {"f8e4m3", TS_E4M3}, {"fp8e4m3", TS_E4M3}, {"e4m3fn", TS_E4M3},
    {"fp8_e5m2", TS_E5M2}, {"f8e5m2", TS_E5M2}, {"fp8e5m2", TS_E5M2}, {"fp4", TS_E2M1},
    {"ue8m0", TS_E8M0},
};

static const char *without_library(const char *text) {
    static const char *const libraries[] = {"torch.", "np.", "numpy.", "jnp.", "tl.", "ml_dtypes."};
    for (int i = 0; i < TS_COUNT(libraries); i++) {
        size_t length = strlen(libraries[i]);
        if (strncasecmp(text, libraries[i], length) == 0) {
            return text + length;
        }
    }
    return text;
}

bool ts_dtype_parse(const char *text, ts_dtype *dtype, ts_error *error) {
    const char *bare = without_library(text);
    for (int i = 0; i < TS_DTYPE_COUNT; i++) {
        const ts_format *format = &ts_formats[i];
        if (strcasecmp(bare, format->name) == 0 || strcasecmp(bare, format->torch_name) == 0 ||
            strcasecmp(bare, format->safetensors_name) == 0) {
            *dtype = (ts_dtype)i;
            return true;
        }
    }
    for (int i = 0; i < TS_COUNT(aliases); i++) {
        if (strcasecmp(bare, aliases[i].name) == 0) {
            *dtype = aliases[i].dtype;
            return true;
        }
    }
    return ts_fail_unknown(error, "dtype", text, TS_NAMES(ts_formats, TS_DTYPE_COUNT));
}

double ts_round_to(ts_dtype dtype, double value) {
    uint64_t element;
    ts_store(dtype, &element, 0, value);
    return ts_load(dtype, &element, 0);
}
