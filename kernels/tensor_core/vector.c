/* The rules of scalar.c for a whole tile, in floats and 32-bit integers, which vectorise.
 *
 * Operands have at most 11 significant bits, so a float holds each product exactly unless it leaves
 * the normal range. A block scales its products by 2^(F - E), truncates them to integers, and adds
 * those. Wherever that could go wrong (a special value, an extreme exponent, a sum too large for 32
 * bits) the lane becomes NaN and stays so, and at the end scalar.c redoes each NaN. */
#include "core/dtype.h"
#include "core/float_bits.h"
#include "core/simd.h"
#include "kernels/tensor_core/model.h"

#include <math.h>

enum {
    AREA = TS_MMA_SIDE * TS_MMA_SIDE,
    SHORT_BLOCK = 8, /* so few products, each under 2^27 once scaled, never reach LARGEST_SUM */

    LARGEST_OPERAND = 60, /* exponent; products of larger ones could overflow */
    /* From this E upward, a product that underflows in f32 is cut to zero in any case. */
    LEAST_TOP = -100,
    LARGEST_TOP = 127,
    /* Stand-in exponents. A zero factor hides a product, unless the other factor is unusual. */
    ZERO = -1000,
    UNUSUAL = 4000,
    NO_TERMS = -300, /* any E below this came from zeros alone */

    /* Leaves room to add c, and to round the total to a float. */
    LARGEST_SUM = 0x7fffffff - (1 << 27)
};

/* Left alone, gcc unrolls these short vector loops whole, which is slower. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): j is a name being declared. */
#define EACH_LANE(j, width) _Pragma("GCC unroll 1") for (int j = 0; j < (width); j++)

/* An operand, with a row for each k: in the instruction's order, and zeros to fill the last block.
 */
typedef struct decoded {
    _Alignas(64) float values[AREA];
    _Alignas(64) int16_t exponents[AREA];
} decoded;

/* What a block needs of its instruction, worked out once. */
typedef struct rules {
    int block, fraction_bits, floor;
    int least_c;        /* the exponent of a subnormal c */
    uint32_t kept_bits; /* of an f32 result */
} rules;

static inline int32_t larger(int32_t a, int32_t b) {
    return a > b ? a : b;
}

static inline int32_t smaller(int32_t a, int32_t b) {
    return a < b ? a : b;
}

static inline int32_t magnitude(int32_t a) {
    return a < 0 ? -a : a;
}

static inline float power_of_two(int32_t exponent) {
    return ts_f32_of_bits((uint32_t)(exponent + 127) << 23);
}

/* Masks are cheaper than selections. */
static inline float nan_if(bool condition, float value) {
    return ts_f32_of_bits(ts_f32_bits(value) | -(uint32_t)condition);
}

static inline float zero_if(bool condition, float value) {
    return ts_f32_of_bits(ts_f32_bits(value) & ((uint32_t)condition - 1));
}

static inline int32_t exponent_of(float value, int32_t least) {
    int32_t exponent = (int32_t)(ts_f32_bits(value) >> 23 & 0xff) - 127;
    return value == 0 ? ZERO : larger(exponent, least);
}

/* To the nearest f16. Adding a number whose ulp is the f16's does the rounding. */
static inline float round_to_f16(float value) {
    int32_t exponent = smaller(larger(exponent_of(value, -14), -14), 16);
    float carrier = 1.5F * power_of_two(exponent + 13);
    float rounded = (value + carrier) - carrier;
    return fabsf(rounded) > 65504 ? value * INFINITY : copysignf(rounded, value);
}

static inline void decode(const ts_mma *mma, decoded *it, int count) {
    int32_t least = ts_formats[mma->widened ? TS_F16 : mma->operands].min_exponent;
    _Alignas(64) int32_t exponents[AREA];
    for (int i = 0; i < count; i++) {
        float value = ts_f32_of_bits(ts_f32_bits(it->values[i]) & ~(uint32_t)TS_TF32_IGNORED_BITS);
        int32_t exponent = exponent_of(value, least);
        it->values[i] = zero_if(exponent > LARGEST_OPERAND, value);
        exponents[i] = exponent > LARGEST_OPERAND ? UNUSUAL : exponent;
    }
    for (int i = 0; i < count; i++) {
        it->exponents[i] = (int16_t)exponents[i];
    }
}

static inline void copy_column(float *restrict to, const float *from, int64_t step, int count) {
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        to[i] = from[i * step];
    }
}

static inline void arrange(const ts_mma *mma, const ts_mma_product *p, int depth, decoded *a,
                           decoded *b) {
    size_t row_bytes = (size_t)p->pitch * sizeof(float);
    for (int64_t place = 0; place < depth; place++) {
        int64_t k = ts_mma_order(mma, (int)place);
        if (k < p->k) {
            copy_column(&a->values[place * p->m], &p->a[k * p->a_col_step], p->a_row_step, p->m);
            memcpy(&b->values[place * p->pitch], &p->b[k * p->pitch], row_bytes);
        } else {
            memset(&a->values[place * p->m], 0, (size_t)p->m * sizeof(float));
            memset(&b->values[place * p->pitch], 0, row_bytes);
        }
    }
    decode(mma, a, depth * p->m);
    decode(mma, b, depth * p->pitch);
}

/* total unit, toward zero in f32. For f16 the last bit then marks any that were lost, so that
 * the second rounding is the only one that counts. */
static inline float round_total(rules rule, bool to_f16, int32_t total, float unit) {
    float nearest = (float)total;
    int32_t back = (int32_t)nearest;
    uint32_t bits = ts_f32_bits(nearest) - (magnitude(back) > magnitude(total));
    if (to_f16) {
        return round_to_f16(ts_f32_of_bits(bits | (back != total)) * unit) + 0.0F;
    }
    return ts_f32_of_bits(bits & rule.kept_bits) * unit;
}

/* The operands of one block, for one row of outputs. `size` is a constant once this is inlined, so
 * that the loops over a block unroll, and each lane's sum stays in a register. */
typedef struct block {
    const decoded *a, *b;
    int first, size; /* of k */
    int row, rows, width;
} block;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): k is a name being declared. */
#define EACH_TERM(k, it) _Pragma("GCC unroll 32") for (int64_t k = 0; k < (it).size; k++)

/* The largest exponent among the products. Sixteen-bit exponents put twice as many in a vector. */
TS_INLINE void find_tops(rules rule, block it, int32_t *restrict top) {
    const int16_t *a = &it.a->exponents[it.first * it.rows + it.row];
    const int16_t *b = &it.b->exponents[(int64_t)it.first * it.width];
    EACH_LANE(j, it.width) {
        int16_t largest = (int16_t)rule.floor;
        EACH_TERM(k, it) {
            int16_t exponent = (int16_t)(a[k * it.rows] + b[k * it.width + j]);
            largest = (int16_t)(exponent > largest ? exponent : largest);
        }
        top[j] = largest;
    }
}

TS_INLINE void add_block(rules rule, bool to_f16, block it, float *restrict c) {
    _Alignas(64) int32_t top[TS_MMA_SIDE], sum[TS_MMA_SIDE], start[TS_MMA_SIDE];
    _Alignas(64) float scale[TS_MMA_SIDE], unit[TS_MMA_SIDE];
    const float *a = &it.a->values[it.first * it.rows + it.row];
    const float *b = &it.b->values[(int64_t)it.first * it.width];
    find_tops(rule, it, top);
    EACH_LANE(j, it.width) {
        int32_t e = larger(top[j], exponent_of(c[j], rule.least_c));
        int32_t shift = rule.fraction_bits - smaller(larger(e, LEAST_TOP), LARGEST_TOP);
        bool unusual = (e > LARGEST_TOP) | ((e < LEAST_TOP) & (e > NO_TERMS));
        scale[j] = power_of_two(shift);
        unit[j] = nan_if(unusual, power_of_two(-shift));
        start[j] = (int32_t)(zero_if(e > LARGEST_TOP, c[j]) * scale[j]);
    }
    EACH_LANE(j, it.width) {
        int32_t total = 0;
        EACH_TERM(k, it) {
            total += (int32_t)(a[k * it.rows] * b[k * it.width + j] * scale[j]);
        }
        sum[j] = total;
    }
    EACH_LANE(j, it.width) {
        int32_t safe =
            it.size <= SHORT_BLOCK ? sum[j] : smaller(larger(sum[j], -LARGEST_SUM), LARGEST_SUM);
        c[j] = nan_if(safe != sum[j], round_total(rule, to_f16, safe + start[j], unit[j]));
    }
}

TS_INLINE void add_rows(rules rule, bool to_f16, int size, block it, float *c) {
    it.size = size;
    for (; it.row < it.rows; it.row++) {
        add_block(rule, to_f16, it, &c[(int64_t)it.row * it.width]);
    }
}

TS_INLINE void add_blocks(rules rule, bool to_f16, const ts_mma_product *p, const decoded *a,
                          const decoded *b, int first, float *c) {
    /* The mask changes nothing, and tells the compiler that no loop has a remainder. */
    block it = {a, b, first, .rows = p->m, .width = p->pitch & -TS_MMA_LANES};
    if (rule.block == 4) {
        add_rows(rule, to_f16, 4, it, c);
    } else if (rule.block == 8) {
        add_rows(rule, to_f16, 8, it, c);
    } else if (rule.block == 16) {
        add_rows(rule, to_f16, 16, it, c);
    } else {
        add_rows(rule, to_f16, 32, it, c);
    }
}

static inline rules rules_of(const ts_mma *mma) {
    int lost = 23 - smaller(mma->fraction_bits, 23);
    /* A floor below LEAST_TOP matters only to sums that go to scalar.c. */
    return (rules){mma->block, mma->fraction_bits, mma->floor > LEAST_TOP ? mma->floor : ZERO,
                   ts_formats[mma->accumulator].min_exponent, ~0U << lost};
}

static inline void fast_sums_of(const ts_mma *mma, const ts_mma_product *p, float *restrict sums) {
    bool to_f16 = mma->accumulator == TS_F16;
    int area = p->m * p->pitch;
    int depth = (int)ts_align_up((size_t)p->k, mma->widened ? TS_WIDENED_GROUP : mma->block);
    rules rule = rules_of(mma);
    decoded a, b;
    _Alignas(64) float group[AREA];
    arrange(mma, p, depth, &a, &b);
    memcpy(sums, p->c, (size_t)area * sizeof(float));
    for (int i = 0; to_f16 && i < area; i++) {
        sums[i] = round_to_f16(sums[i]);
    }
    for (int first = 0; first < depth; first += mma->block) {
        bool starts_group = first % TS_WIDENED_GROUP == 0;
        if (mma->widened && starts_group) {
            memset(group, 0, (size_t)area * sizeof(float));
        }
        float *into = mma->widened ? group : sums;
        if (to_f16) {
            add_blocks(rule, true, p, &a, &b, first, into);
        } else {
            add_blocks(rule, false, p, &a, &b, first, into);
        }
        for (int i = 0; mma->widened && !starts_group && i < area; i++) {
            sums[i] = to_f16 ? round_to_f16(sums[i] + group[i]) : sums[i] + group[i];
        }
    }
}

/* Copies the sums to c, except that a NaN leaves c as it was. */
static inline void keep_usual_of(const float *restrict sums, float *restrict c, int area,
                                 int *unusual) {
    int count = 0;
    for (int i = 0; i < area; i++) {
        count += isnan(sums[i]) != 0;
        c[i] = isnan(sums[i]) ? c[i] : sums[i];
    }
    *unusual = count;
}

TS_VECTORISED(fast_sums, fast_sums_of, (const ts_mma *mma, const ts_mma_product *p, float *sums),
              (mma, p, sums))
TS_VECTORISED(keep_usual, keep_usual_of, (const float *sums, float *c, int area, int *unusual),
              (sums, c, area, unusual))

static void redo(const ts_mma *mma, const ts_mma_product *p, int64_t i, int64_t j) {
    float a[TS_MMA_SIDE], b[TS_MMA_SIDE];
    for (int64_t k = 0; k < p->k; k++) {
        a[k] = p->a[i * p->a_row_step + k * p->a_col_step];
        b[k] = p->b[k * p->pitch + j];
    }
    p->c[i * p->pitch + j] = ts_mma_dot(mma, a, b, p->k, p->c[i * p->pitch + j]);
}

void ts_mma_multiply_add(const ts_mma *mma, const ts_mma_product *product) {
    _Alignas(64) float sums[AREA];
    int unusual;
    fast_sums(mma, product, sums);
    keep_usual(sums, product->c, product->m * product->pitch, &unusual);
    for (int i = 0; unusual > 0 && i < product->m; i++) {
        for (int j = 0; j < product->n; j++) {
            if (isnan(sums[i * product->pitch + j])) {
                redo(mma, product, i, j);
            }
        }
    }
}
