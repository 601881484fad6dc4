#include "core/base.h"
#include "kernels/tensor_core/model.h"

enum {
    V100 = 1 << TS_V100,
    A100 = 1 << TS_A100,
    ADA = 1 << TS_ADA,
    H100 = 1 << TS_H100,
    B200 = 1 << TS_B200,

    TF32 = 1 << TS_F32,
    F16 = 1 << TS_F16,
    BF16 = 1 << TS_BF16,
    FP8 = 1 << TS_E4M3 | 1 << TS_E5M2,

    SYNC = 1,
    WGMMA = 2,

    NO_FLOOR = -400 /* below any product's exponent */
};

typedef struct row {
    unsigned cards, instruction, operands;
    int block, fraction_bits;
    int f32_floor, f16_floor;
    bool widened;
} row;

/* vector.c needs N to be 4, 8, 16 or 32, F <= 25, and N 2^(F + 2) <= 2^31. The test fused.model
 * holds every row to that. */
/* clang-format off */
static const row table[] = {
    /* cards      instruction   operands     N   F  floor: f32  f16 */
    {V100,        SYNC,         F16,         4, 23, NO_FLOOR,   -19},
    {A100 | ADA,  SYNC,         F16 | BF16,  8, 24, -132,       -20},
    {A100 | ADA,  SYNC,         TF32,        4, 24, -132},
    {ADA,         SYNC,         FP8,        16, 13, NO_FLOOR,   NO_FLOOR},
    {H100 | B200, SYNC,         F16 | BF16, 16, 25, -133,       -21},
    {H100 | B200, SYNC,         TF32,        8, 25, -133},
    {H100 | B200, SYNC,         FP8,        16, 25, -133,       -21, .widened = true},
    {H100,        WGMMA,        F16 | BF16, 16, 25, -133,       -21},
    {H100,        WGMMA,        TF32,        8, 25, -133},
    {H100,        WGMMA,        FP8,        32, 13, NO_FLOOR,   NO_FLOOR},
};
/* clang-format on */

bool ts_mma_find(ts_card card, bool wgmma, ts_dtype operands, ts_dtype accumulator, ts_mma *mma) {
    bool narrow = accumulator == TS_F16;
    if (narrow && !((F16 | FP8) >> operands & 1)) {
        return false;
    }
    for (const row *it = table; it < table + TS_COUNT(table); it++) {
        if (it->cards >> card & 1 && it->instruction == (wgmma ? WGMMA : SYNC) &&
            it->operands >> operands & 1) {
            int floor = narrow ? it->f16_floor : it->f32_floor;
            *mma =
                (ts_mma){operands, accumulator, it->block, it->fraction_bits, floor, it->widened};
            return true;
        }
    }
    return false;
}
