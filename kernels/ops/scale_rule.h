/* How a scale is chosen, and how a value is put under it. Valid C and CUDA. */
#ifndef TS_KERNELS_OPS_SCALE_RULE_H
#define TS_KERNELS_OPS_SCALE_RULE_H

#include "core/dtype.h"

#include <float.h>

typedef struct ts_scale_rule {
    ts_dtype dtype;         /* of the scale */
    double limit;           /* the largest number that it may multiply */
    double lowest, largest; /* of its own dtype */
} ts_scale_rule;

TS_INLINE double ts_saturated(double value, double largest) {
    return value > largest ? largest : value < -largest ? -largest : value;
}

TS_INLINE double ts_binade_of(double value) {
    return ts_f64_of_bits(ts_f64_bits(value) & 0x7ff0000000000000ULL);
}

/* For values whose largest magnitude is this, under a global scale. */
TS_INLINE double ts_scale_for(const ts_scale_rule *rule, double largest, double global) {
    /* OCP's rule matches binades, so the largest elements of a block may saturate. */
    if (rule->dtype == TS_E8M0) {
        return ts_larger(rule->lowest, ts_binade_of(largest) / ts_binade_of(rule->limit));
    }
    /* It stays normal, or its own rounding could push values far out of range. */
    if (rule->dtype == TS_F32) {
        return largest == 0 ? 1 : ts_larger(FLT_MIN, largest / rule->limit);
    }
    return global == 0 ? 0 : ts_saturated(largest / rule->limit / global, rule->largest);
}

TS_INLINE double ts_scaled_down(double value, double scale, double limit) {
    return scale > 0 ? ts_saturated(value / scale, limit) : 0;
}

#endif
