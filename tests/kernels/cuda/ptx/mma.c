/* mma.sync, from the PTX ISA's sections "Matrix Fragments for mma.m16n8k8", "... m16n8k16 with
 * floating point type" and "... m16n8k32", case by case as they stand there. The kernels have one
 * general rule for all three, and this file must not borrow it. The sums are the scalar model's. */
#include "core/dtype.h"
#include "tests/kernels/cuda/ptx/machine.h"

enum {
    M = 16,
    N = 8,
    LONGEST_K = 32
};

typedef struct place {
    int row, col;
} place;

/* Where element i of a lane's fragment lies. The manual's groupID is lane >> 2, and its
 * threadID_in_group is lane % 4. */
typedef place layout(int i, int group, int member);

static place a_of_k8(int i, int group, int member) {
    return (place){i == 0 || i == 2 ? group : group + 8, i == 0 || i == 1 ? member : member + 4};
}

static place b_of_k8(int i, int group, int member) {
    return (place){i == 0 ? member : member + 4, group};
}

static place a_of_k16(int i, int group, int member) {
    bool upper = i < 2 || (i >= 4 && i < 6);
    return (place){upper ? group : group + 8, member * 2 + (i & 1) + (i < 4 ? 0 : 8)};
}

static place b_of_k16(int i, int group, int member) {
    return (place){member * 2 + (i & 1) + (i < 2 ? 0 : 8), group};
}

static place a_of_k32(int i, int group, int member) {
    bool upper = i < 4 || (i >= 8 && i < 12);
    return (place){upper ? group : group + 8, member * 4 + (i & 3) + (i < 8 ? 0 : 16)};
}

static place b_of_k32(int i, int group, int member) {
    return (place){member * 4 + (i & 3) + (i < 4 ? 0 : 16), group};
}

static place accumulator_place(int i, int group, int member) {
    return (place){i < 2 ? group : group + 8, member * 2 + (i & 1)};
}

static const struct {
    int k;
    layout *a, *b;
} shapes[] = {
    [TS_F32] = {8, a_of_k8, b_of_k8},     [TS_F16] = {16, a_of_k16, b_of_k16},
    [TS_BF16] = {16, a_of_k16, b_of_k16}, [TS_E4M3] = {32, a_of_k32, b_of_k32},
    [TS_E5M2] = {32, a_of_k32, b_of_k32},
};

/* The elements of `count` registers, from operand `first`. The lowest bits hold the first. */
static void read_fragment(const thread *lane, int first, int count, ts_dtype dtype, float *values) {
    uint32_t words[4];
    for (int i = 0; i < count; i++) {
        words[i] = (uint32_t)raw(lane, current(lane), first + i);
    }
    ts_load_f32(dtype, words, 0, count * 4 / (int)ts_formats[dtype].size, values);
}

typedef struct matrices {
    float a[M][LONGEST_K];
    float b_transposed[N][LONGEST_K];
    float c[M][N];
} matrices;

/* The operands are d, a, b and c. `sums` is the number of registers in d, and in c. */
static void gather(const thread *lanes, const ts_mma *mma, int sums, matrices *all) {
    int k = shapes[mma->operands].k;
    for (int lane = 0; lane < WARP; lane++) {
        float values[M * LONGEST_K / WARP];
        read_fragment(&lanes[lane], sums, 4, mma->operands, values);
        for (int i = 0; i < M * k / WARP; i++) {
            place at = shapes[mma->operands].a(i, lane >> 2, lane % 4);
            all->a[at.row][at.col] = values[i];
        }
        read_fragment(&lanes[lane], sums + 4, 2, mma->operands, values);
        for (int i = 0; i < k * N / WARP; i++) {
            place at = shapes[mma->operands].b(i, lane >> 2, lane % 4);
            all->b_transposed[at.col][at.row] = values[i];
        }
        read_fragment(&lanes[lane], sums + 6, sums, mma->accumulator, values);
        for (int i = 0; i < 4; i++) {
            place at = accumulator_place(i, lane >> 2, lane % 4);
            all->c[at.row][at.col] = values[i];
        }
    }
}

static void multiply(thread *lanes, uint32_t mask) {
    (void)mask;
    const instruction *in = current(lanes);
    int sums = (in->opcode->operand_count - 6) / 2;
    const ptx_launch *launch = lanes->block->launch;
    ts_mma mma;
    if (!ts_mma_find(launch->card, false, (ts_dtype)in->opcode->detail, sums == 2 ? TS_F16 : TS_F32,
                     &mma)) {
        fault(lanes, "an instruction that this card lacks");
        return;
    }
    matrices all;
    gather(lanes, &mma, sums, &all);
    for (int lane = 0; lane < WARP; lane++) {
        float d[4];
        for (int i = 0; i < 4; i++) {
            place at = accumulator_place(i, lane >> 2, lane % 4);
            d[i] = (launch->dot ? launch->dot
                                : ts_mma_dot)(&mma, all.a[at.row], all.b_transposed[at.col],
                                              shapes[mma.operands].k, all.c[at.row][at.col]);
        }
        uint32_t words[4];
        ts_store_f32(mma.accumulator, words, 0, 4, d);
        for (int i = 0; i < sums; i++) {
            put(&lanes[lane], in, i, words[i]);
        }
    }
}

#define MMA(shape, types, registers, operands) \
    { "mma.sync.aligned." shape ".row.col." types, 0, registers, NULL, operands, multiply }

const opcode mma_opcodes[] = {
    MMA("m16n8k8", "f32.tf32.tf32.f32", 14, TS_F32),
    MMA("m16n8k16", "f32.f16.f16.f32", 14, TS_F16),
    MMA("m16n8k16", "f32.bf16.bf16.f32", 14, TS_BF16),
    MMA("m16n8k32", "f32.e4m3.e4m3.f32", 14, TS_E4M3),
    MMA("m16n8k32", "f32.e5m2.e5m2.f32", 14, TS_E5M2),
    MMA("m16n8k16", "f16.f16.f16.f16", 10, TS_F16),
    MMA("m16n8k32", "f16.e4m3.e4m3.f16", 10, TS_E4M3),
    MMA("m16n8k32", "f16.e5m2.e5m2.f16", 10, TS_E5M2),
    {NULL},
};
