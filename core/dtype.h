/* The number formats: their properties and names, and correctly rounded conversions of dense runs.
 * Overflow gives infinity; NaN in e4m3 and e8m0; and the nearest value in e2m1 and the integers. */
#ifndef TS_CORE_DTYPE_H
#define TS_CORE_DTYPE_H

#include "core/error.h"
#include "core/float_bits.h"

#include <assert.h>
#include <math.h>
#include <tolsweep/kernel.h>

enum {
    TS_DTYPE_COUNT = TS_U8 + 1
};
static_assert(TS_DTYPE_COUNT <= 32, "a set of dtypes is the bits of an unsigned");

typedef struct ts_format {
    const char *name;
    const char *torch_name; /* also its name in numpy, JAX and ml_dtypes */
    const char *safetensors_name;
    size_t size;
    bool is_float;
    bool has_infinity;
    int fraction_bits;
    int min_exponent; /* of the smallest normal number */
    double largest;
    double lowest; /* the value furthest toward minus infinity */
    bool is_storage;
    /* A float of one byte converts through these, unless convert.c has a loop of its own for it. */
    float (*widen)(uint8_t code);
    uint8_t (*narrow)(float value);
} ts_format;

extern const ts_format ts_formats[TS_DTYPE_COUNT];

/* Whether a whole case can have this dtype. The others serve only single operands. */
static inline bool ts_dtype_is_storage(ts_dtype dtype) {
    return ts_formats[dtype].is_storage;
}

/* Takes the usual aliases in any case: bf16, BF16, bfloat16, torch.bfloat16. */
bool ts_dtype_parse(const char *text, ts_dtype *dtype, ts_error *error);

/* The spacing of a float format at a finite |value|. It has no branches, so loops vectorise. */
TS_INLINE double ts_float_ulp(const ts_format *format, double value) {
    double least = ts_f64_of_bits((uint64_t)(format->min_exponent + 1023) << 52);
    double binade = ts_f64_of_bits(ts_f64_bits(value) & 0x7ff0000000000000ULL);
    return (binade > least ? binade : least) *
           ts_f64_of_bits((uint64_t)(1023 - format->fraction_bits) << 52);
}

/* The spacing of a format at |value|. Its last binade goes on for ever, and a value that is not
 * finite counts as 2^1024. */
static inline double ts_ulp(ts_dtype dtype, double value) {
    const ts_format *format = &ts_formats[dtype];
    if (!format->is_float) {
        return 1;
    }
    return isfinite(value) ? ts_float_ulp(format, value) : 2 * ts_float_ulp(format, 0x1p1023);
}

/* The nearest value of the format. */
double ts_round_to(ts_dtype dtype, double value);

double ts_load(ts_dtype dtype, const void *data, int64_t index);
void ts_store(ts_dtype dtype, void *data, int64_t index, double value);

/* Elements first .. first + count - 1 of `data`, to or from values[0 .. count - 1]. */
void ts_load_f64(ts_dtype dtype, const void *data, int64_t first, int64_t count, double *values);
void ts_store_f64(ts_dtype dtype, void *data, int64_t first, int64_t count, const double *values);
void ts_load_f32(ts_dtype dtype, const void *data, int64_t first, int64_t count, float *values);
void ts_store_f32(ts_dtype dtype, void *data, int64_t first, int64_t count, const float *values);

/* The elements at some indices, of which there are at most TS_GATHER. */
enum {
    TS_GATHER = 256
};
void ts_gather_f64(ts_dtype dtype, const void *data, const int64_t *indices, int count,
                   double *values);

/* `count` runs of `length` elements each. The first starts at `first`, and the next `step` later.
 */
typedef struct ts_runs {
    int64_t first, length, count, step;
} ts_runs;

/* The same for several runs, whose values lie end to end. `wide`, TS_F32 or TS_F64, is their type.
 */
void ts_load_runs(ts_dtype dtype, const void *data, const ts_runs *runs, ts_dtype wide,
                  void *values);
void ts_store_runs(ts_dtype dtype, void *data, const ts_runs *runs, ts_dtype wide,
                   const void *values);

#endif
