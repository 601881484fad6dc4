/* Cards that each break one of the model's rules that no measurement has tested, to show that the
 * selftest's probes would notice. */
#include "core/dtype.h"
#include "core/float_bits.h"
#include "tests/kernels/cuda/stand_in/stand_in.h"

#include <math.h>

enum {
    LONGEST_K = 32
};

static bool has(const char *quirk) {
    static const char *named;
    named = named ? named : setting("STAND_IN_QUIRK", "");
    return strcmp(named, quirk) == 0;
}

static bool is_subnormal(ts_dtype dtype, float value) {
    return fabsf(value) < ldexpf(1, ts_formats[dtype].min_exponent);
}

static float operand_with_quirk(const ts_mma *mma, float value) {
    if (mma->operands == TS_F32 && isfinite(value) && has("rounds-tf32")) {
        return ts_f32_of_bits(ts_f32_bits(value) + TS_TF32_IGNORED_BITS / 2 + 1);
    }
    if (isnan(value) && has("skips-nan")) {
        return 0;
    }
    return is_subnormal(mma->operands, value) && has("flushes-operands") ? 0 : value;
}

float dot_with_quirk(const ts_mma *mma, const float *a, const float *b, int k, float c) {
    ts_mma changed = *mma;
    changed.floor -= has("lower-floor");
    changed.block /= has("half-blocks") && !mma->widened ? 2 : 1;
    float largest = (float)ts_formats[mma->accumulator].largest;
    float left[LONGEST_K];
    float right[LONGEST_K];
    double exact = c;
    for (int i = 0; i < k; i++) {
        left[i] = operand_with_quirk(mma, a[i]);
        right[i] = operand_with_quirk(mma, b[i]);
        exact += (double)a[i] * b[i];
        if (fabs((double)a[i] * b[i]) > 2.0 * largest && has("products-overflow")) {
            left[i] *= INFINITY;
        }
    }
    float sum = ts_mma_dot(&changed, left, right, k, c);
    if (isinf(sum) && isfinite(exact) && has("saturates")) {
        return copysignf(largest, sum);
    }
    if (sum == 0 && signbit(c) && has("negative-zero")) {
        return -0.0F;
    }
    return is_subnormal(mma->accumulator, sum) && has("flushes-results") ? 0 : sum;
}
