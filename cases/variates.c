#include "cases/variates.h"

#include "cases/normals.h"
#include "cases/normals_tuned.h"
#include "core/float_bits.h"
#include "core/random.h"
#include "core/simd.h"

#include <math.h>

enum {
    PAIRS = TS_RANDOM_GROUP / 2
};

/* Three loops, since the processor overlaps more turns of a short one. */
static inline void singles_loop(const uint32_t *restrict words, int groups, float *restrict z) {
    int64_t end = (int64_t)groups * TS_RANDOM_GROUP;
    for (int64_t at = 0; at < end; at += TS_RANDOM_GROUP) {
        for (int64_t i = at; i < at + PAIRS; i++) {
            ts_normal_reduce(words[i], &z[i], &z[i + PAIRS]);
        }
    }
    for (int64_t at = 0; at < end; at += TS_RANDOM_GROUP) {
        for (int64_t i = at; i < at + PAIRS; i++) {
            z[i] = ts_normal_radius(z[i], z[i + PAIRS]);
        }
    }
    for (int64_t at = 0; at < end; at += TS_RANDOM_GROUP) {
        for (int64_t i = at; i < at + PAIRS; i++) {
            ts_normal_pair(z[i], words[i + PAIRS], &z[i], &z[i + PAIRS]);
        }
    }
}

TS_TUNED(single_normals, singles_loop, ts_normals, (const uint32_t *words, int groups, float *z),
         (words, groups, z))

static void normals(const uint32_t *words, int groups, double *values) {
    _Alignas(64) float z[TS_VARIATE_TILE];
    single_normals(words, groups, z);
    ts_load_f64(TS_F32, z, 0, (int64_t)groups * TS_RANDOM_GROUP, values);
}

/* In (0, 1). */
static inline double unit_of(uint32_t word) {
    return ((double)(int32_t)word + (0x1p31 + 0.5)) * 0x1p-32;
}

static inline void units_loop(const uint32_t *restrict words, int count, double *restrict values) {
    for (int i = 0; i < count; i++) {
        values[i] = unit_of(words[i]);
    }
}

TS_VECTORISED(units, units_loop, (const uint32_t *words, int count, double *values),
              (words, count, values))

/* Turns standard draws into the fill's, with the sign that it asks for, and saturates. */
static inline void shape_loop(const ts_fill *fill, ts_dtype dtype, int count, double *values) {
    double a = fill->a;
    double b = fill->b;
    double largest = ts_formats[dtype].largest;
    double lowest = ts_formats[dtype].lowest;
    double ulp = fill->dist == TS_NEIGHBOURS ? ts_ulp(dtype, a) : 0;
    ts_dist dist = fill->dist;
    for (int i = 0; dist == TS_UNIFORM && i < count; i++) {
        values[i] = a * (1 - values[i]) + b * values[i];
    }
    for (int i = 0; (dist == TS_NORMAL || dist == TS_CAUCHY) && i < count; i++) {
        values[i] = a + b * values[i];
    }
    for (int i = 0; (dist == TS_INTEGERS || dist == TS_POWERS) && i < count; i++) {
        double whole = a + floor(values[i] * (b - a + 1));
        values[i] = whole < b ? whole : b;
    }
    for (int i = 0; dist == TS_POWERS && i < count; i++) {
        values[i] = ts_power_of_two((int32_t)values[i]);
    }
    for (int i = 0; dist == TS_NEIGHBOURS && i < count; i++) {
        values[i] = a + ulp * floor(values[i] * (b + 1));
    }
    for (int i = 0; fill->sign != TS_ANY_SIGN && i < count; i++) {
        values[i] = fill->sign == TS_POSITIVE ? fabs(values[i]) : -fabs(values[i]);
    }
    for (int i = 0; i < count; i++) {
        double capped = values[i] < largest ? values[i] : largest;
        values[i] = capped > lowest ? capped : lowest;
    }
}

TS_VECTORISED(shape, shape_loop, (const ts_fill *fill, ts_dtype dtype, int count, double *values),
              (fill, dtype, count, values))

/* What needs a second word for each value: the Cauchy's divisor, and the low bits of an f64. */
static void refine(const ts_fill *fill, const uint32_t *words, int groups, int count,
                   double *values) {
    double second[TS_VARIATE_TILE] = {0};
    if (fill->dist == TS_CAUCHY) {
        normals(words, groups, second);
    } else {
        units(words, count, second);
    }
    for (int i = 0; i < count; i++) {
        if (fill->dist == TS_CAUCHY) {
            values[i] /= second[i] == 0 ? 1 : second[i];
        } else if (fill->dist == TS_NORMAL) {
            values[i] *= 1 + (second[i] - 0.5) * 0x1p-23;
        } else {
            values[i] += (second[i] - 0.5) * 0x1p-32;
        }
    }
}

static void constants(const ts_fill *fill, ts_dtype dtype, int count, double *values) {
    for (int i = 0; i < count; i++) {
        values[i] = fill->a;
    }
    if (isfinite(fill->a)) {
        shape(fill, dtype, count, values);
    }
}

bool ts_is_standard_normal(const ts_fill *fill) {
    return fill->dist == TS_NORMAL && fill->a == 0 && fill->b == 1 && fill->sign == TS_ANY_SIGN;
}

static void draw(const ts_fill *fill, ts_dtype dtype, uint64_t seed, uint64_t stream, int64_t first,
                 int count, double *values) {
    if (fill->dist == TS_CONSTANT) {
        constants(fill, dtype, count, values);
        return;
    }
    uint32_t words[TS_VARIATE_TILE];
    int groups = (count + TS_RANDOM_GROUP - 1) / TS_RANDOM_GROUP;
    ts_random_words(seed, stream, first / TS_RANDOM_GROUP, groups, words);
    if (fill->dist == TS_NORMAL || fill->dist == TS_CAUCHY) {
        normals(words, groups, values);
    } else {
        units(words, count, values);
    }
    bool continuous = fill->dist == TS_NORMAL || fill->dist == TS_UNIFORM;
    if (fill->dist == TS_CAUCHY || (continuous && dtype == TS_F64)) {
        ts_random_words(seed, stream + 1, first / TS_RANDOM_GROUP, groups, words);
        refine(fill, words, groups, count, values);
    }
    if (!ts_is_standard_normal(fill)) {
        shape(fill, dtype, count, values);
    }
}

void ts_variates(const ts_fill *fill, uint64_t seed, uint64_t stream, int64_t first, int count,
                 const ts_tensor *tensor) {
    if (ts_is_standard_normal(fill) && tensor->dtype != TS_F64) {
        /* The commonest fill by far. It is made in f32, and need not be widened. */
        _Alignas(64) uint32_t words[TS_VARIATE_TILE];
        _Alignas(64) float z[TS_VARIATE_TILE];
        int groups = (count + TS_RANDOM_GROUP - 1) / TS_RANDOM_GROUP;
        ts_random_words(seed, stream, first / TS_RANDOM_GROUP, groups, words);
        single_normals(words, groups, z);
        ts_store_f32(tensor->dtype, tensor->data, first, count, z);
        return;
    }
    _Alignas(64) double values[TS_VARIATE_TILE];
    draw(fill, tensor->dtype, seed, stream, first, count, values);
    ts_store_f64(tensor->dtype, tensor->data, first, count, values);
}
