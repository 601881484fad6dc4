#include "kernels/ops/quantise.h"

#include "core/op_operands.h"

#include <math.h>

const ts_scaling ts_scalings[] = {
    [TS_SCALING_TENSOR] = {TS_E4M3, TS_F32},
    [TS_SCALING_ROW] = {TS_E4M3, TS_F32, 0, true},
    [TS_SCALING_MXFP8] = {TS_E4M3, TS_E8M0, 32, true},
    [TS_SCALING_MXFP4] = {TS_E2M1, TS_E8M0, 32, true},
    [TS_SCALING_NVFP4] = {TS_E2M1, TS_E4M3, 16, true, true},
};

/* The elements that share a scale: rows top .. bottom - 1 of columns left .. right - 1. */
typedef struct patch {
    int64_t top, bottom, left, right;
} patch;

typedef struct extent {
    double largest; /* of the finite magnitudes */
    bool is_finite;
} extent;

static extent extent_of(const float *values, int64_t cols, patch p) {
    extent found = {0, true};
    for (int64_t i = p.top; i < p.bottom; i++) {
        for (int64_t j = p.left; j < p.right; j++) {
            double size = fabsf(values[i * cols + j]);
            found.largest = isfinite(size) && size > found.largest ? size : found.largest;
            found.is_finite &= isfinite(size) != 0;
        }
    }
    return found;
}

ts_scale_rule ts_scale_rule_of(const ts_quantised *to) {
    const ts_format *scales = &ts_formats[to->scales->dtype];
    return (ts_scale_rule){to->scales->dtype, ts_formats[to->elements->dtype].largest,
                           scales->lowest, scales->largest};
}

ts_scale_rule ts_global_scale_rule_of(const ts_quantised *to) {
    ts_scale_rule blocks = ts_scale_rule_of(to);
    return (ts_scale_rule){TS_F32, blocks.limit * blocks.largest};
}

static double scale_for(const ts_quantised *to, extent values, double global) {
    if (!values.is_finite && to->elements->dtype == TS_E2M1) {
        return NAN; /* no element can say it */
    }
    ts_scale_rule rule = ts_scale_rule_of(to);
    return ts_scale_for(&rule, values.largest, global);
}

static void store_elements(const ts_tensor *elements, const float *values, patch p, double scale) {
    int64_t cols = elements->shape[1];
    for (int64_t i = p.top; i < p.bottom; i++) {
        for (int64_t j = p.left; j < p.right; j++) {
            double value = values[i * cols + j];
            if (isfinite(value)) {
                value = ts_scaled_down(value, scale, ts_formats[elements->dtype].largest);
            }
            ts_store(elements->dtype, elements->data, i * cols + j, value);
        }
    }
}

void ts_choose_global_scale(const ts_quantised *to, const float *values) {
    const int64_t *shape = to->elements->shape;
    extent all = extent_of(values, shape[1], (patch){0, shape[0], 0, shape[1]});
    ts_scale_rule rule = ts_global_scale_rule_of(to);
    ts_tensor_set(to->global, 0, ts_scale_for(&rule, all.largest, 1));
}

void ts_quantise(const ts_quantised *to, const float *values) {
    const ts_tensor *scales = to->scales;
    const int64_t *shape = to->elements->shape;
    double global = to->global ? ts_tensor_get(to->global, 0) : 1;
    for (int64_t at = 0, count = ts_tensor_count(scales); at < count; at++) {
        int64_t top = at / scales->shape[1] * to->tall;
        int64_t left = at % scales->shape[1] * to->wide;
        patch p = {top, ts_min(top + to->tall, shape[0]), left, ts_min(left + to->wide, shape[1])};
        ts_store(scales->dtype, scales->data, at,
                 scale_for(to, extent_of(values, shape[1], p), global));
        store_elements(to->elements, values, p, ts_load(scales->dtype, scales->data, at) * global);
    }
}
