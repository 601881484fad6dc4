/* The instructions that touch only a thread's own registers. Float instructions are known only with
 * .rn, since without it ptxas may fuse them, and never with .ftz or .approx. */
#include "core/float_bits.h"
#include "tests/kernels/cuda/ptx/machine.h"

#include <math.h>

/* d = expression of the operands a, b and c. */
#define INTEGER_RULE(name, expression)                                    \
    static void name(thread *t, const instruction *in) {                  \
        uint64_t a = get(t, in, 1), b = get(t, in, 2), c = get(t, in, 3); \
        (void)b, (void)c;                                                 \
        put(t, in, 0, expression);                                        \
    }

static bool is_less(const instruction *in, uint64_t a, uint64_t b) {
    return in->type.kind == SIGNED ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t sign_bit(const instruction *in) {
    return UINT64_C(1) << (in->type.bits - 1);
}

INTEGER_RULE(move, a)
INTEGER_RULE(add, a + b)
INTEGER_RULE(subtract, a - b)
INTEGER_RULE(multiply, (a * b)) /* the operands are extended, so this is mul.wide too */
INTEGER_RULE(multiply_add, (a * b) + c)
INTEGER_RULE(negate, 0 - a)
INTEGER_RULE(least, is_less(in, a, b) ? a : b)
INTEGER_RULE(greatest, is_less(in, a, b) ? b : a)
INTEGER_RULE(bit_and, (a & b))
INTEGER_RULE(bit_or, a | b)
INTEGER_RULE(bit_xor, a ^ b)
INTEGER_RULE(bit_not, ~a)
INTEGER_RULE(count_ones, (uint64_t)__builtin_popcountll(a))
INTEGER_RULE(choose, raw(t, in, 3) & 1 ? a : b)
INTEGER_RULE(flip_sign, a ^ sign_bit(in))
INTEGER_RULE(clear_sign, a & ~sign_bit(in))
INTEGER_RULE(copy_sign, (a & sign_bit(in)) | (b & ~sign_bit(in)))

/* The operands are d, the field, the word that takes it, its place and its length. */
static void insert_field(thread *t, const instruction *in) {
    uint64_t place = raw(t, in, 3) & 0xff;
    uint64_t length = raw(t, in, 4) & 0xff;
    uint64_t ones = length < 64 ? (UINT64_C(1) << length) - 1 : UINT64_MAX;
    uint64_t mask = place < 64 ? ones << place : 0;
    put(t, in, 0, (raw(t, in, 2) & ~mask) | (raw(t, in, 1) << (place & 63) & mask));
}

static void split_in_halves(thread *t, const instruction *in) {
    uint64_t whole = raw(t, in, 2);
    put(t, in, 0, whole);
    put(t, in, 1, whole >> 32);
}

static void join_halves(thread *t, const instruction *in) {
    put(t, in, 0, (uint32_t)raw(t, in, 1) | raw(t, in, 2) << 32);
}

/* A count is always 32 bits, and one past the width shifts everything out. */
static void shift_left(thread *t, const instruction *in) {
    uint32_t count = (uint32_t)raw(t, in, 2);
    put(t, in, 0, count < 64 ? get(t, in, 1) << count : 0);
}

static void shift_right(thread *t, const instruction *in) {
    uint32_t count = (uint32_t)raw(t, in, 2);
    uint64_t a = get(t, in, 1);
    if (in->type.kind == SIGNED) {
        put(t, in, 0, (uint64_t)((int64_t)a >> (count < 64 ? count : 63)));
    } else {
        put(t, in, 0, count < 64 ? a >> count : 0);
    }
}

enum {
    QUOTIENT,
    REMAINDER
};

static void divide(thread *t, const instruction *in) {
    uint64_t a = get(t, in, 1);
    uint64_t b = get(t, in, 2);
    if (b == 0) {
        fault(t, "a division by zero");
        return;
    }
    uint64_t quotient = in->type.kind == SIGNED ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    put(t, in, 0, in->opcode->detail == QUOTIENT ? quotient : a - quotient * b);
}

static double get_real(const thread *t, const instruction *in, int i) {
    uint64_t bits = raw(t, in, i);
    return in->type.bits == 64 ? ts_f64_of_bits(bits) : ts_f32_of_bits((uint32_t)bits);
}

/* A card's f32 arithmetic gives only one NaN. */
static void put_real(thread *t, const instruction *in, double value) {
    if (in->result_type.bits == 64) {
        put(t, in, 0, ts_f64_bits(value));
    } else {
        put(t, in, 0, isnan(value) ? 0x7fffffff : ts_f32_bits((float)value));
    }
}

/* For + - * / and the square root of floats, rounding to double first changes nothing. */
#define REAL_RULE(name, expression)                                                    \
    static void name(thread *t, const instruction *in) {                               \
        double a = get_real(t, in, 1), b = get_real(t, in, 2), c = get_real(t, in, 3); \
        (void)b, (void)c;                                                              \
        put_real(t, in, expression);                                                   \
    }

REAL_RULE(real_add, a + b)
REAL_RULE(real_subtract, a - b)
REAL_RULE(real_multiply, (a * b))
REAL_RULE(real_divide, a / b)
REAL_RULE(real_greatest, fmax(a, b))
REAL_RULE(real_least, fmin(a, b))
REAL_RULE(real_reciprocal, 1 / a)
REAL_RULE(real_root, sqrt(a))
REAL_RULE(real_fma, in->type.bits == 64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c))

/* Between integers, or from float to double: whatever needs no rounding. */
static void convert(thread *t, const instruction *in) {
    if (in->type.kind != FLOAT && in->result_type.kind != FLOAT) {
        put(t, in, 0, extended(in->result_type, get(t, in, 1)));
    } else {
        put_real(t, in, get_real(t, in, 1));
    }
}

/* A long double holds any 64-bit integer, so there is one rounding. */
static void convert_to_nearest(thread *t, const instruction *in) {
    uint64_t bits = get(t, in, 1);
    long double value = in->type.kind == FLOAT    ? (long double)get_real(t, in, 1)
                        : in->type.kind == SIGNED ? (long double)(int64_t)bits
                                                  : (long double)bits;
    put_real(t, in, in->result_type.bits == 64 ? (double)value : (float)value);
}

enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
};

static int relation(const thread *t, const instruction *in) {
    if (in->type.kind == FLOAT) {
        double a = get_real(t, in, 1);
        double b = get_real(t, in, 2);
        return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
    }
    uint64_t a = get(t, in, 1);
    uint64_t b = get(t, in, 2);
    return a == b ? EQUAL : is_less(in, a, b) ? LESS : GREATER;
}

static void compare(thread *t, const instruction *in) {
    put(t, in, 0, (relation(t, in) & in->opcode->detail) != 0);
}

const opcode arithmetic_opcodes[] = {
    {"mov", ANY, 2, move},
    {"mov to halves", 0, 3, split_in_halves},
    {"mov from halves", 0, 3, join_halves},
    {"cvta.to.global", UNSIGNED, 2, move},
    {"selp", ANY, 4, choose},

    {"add", INTEGER, 3, add},
    {"sub", INTEGER, 3, subtract},
    {"mul.lo", INTEGER, 3, multiply},
    {"mul.wide", INTEGER, 3, multiply},
    {"mad.lo", INTEGER, 4, multiply_add},
    {"div", INTEGER, 3, divide, QUOTIENT},
    {"rem", INTEGER, 3, divide, REMAINDER},
    {"neg", SIGNED, 2, negate},
    {"min", INTEGER, 3, least},
    {"max", INTEGER, 3, greatest},

    {"and", UNSIGNED, 3, bit_and},
    {"or", UNSIGNED, 3, bit_or},
    {"xor", UNSIGNED, 3, bit_xor},
    {"not", UNSIGNED, 2, bit_not},
    {"popc", UNSIGNED, 2, count_ones},
    {"bfi", UNSIGNED, 5, insert_field},
    {"shl", UNSIGNED, 3, shift_left},
    {"shr", INTEGER, 3, shift_right},

    {"add.rn", FLOAT, 3, real_add},
    {"sub.rn", FLOAT, 3, real_subtract},
    {"mul.rn", FLOAT, 3, real_multiply},
    {"div.rn", FLOAT, 3, real_divide},
    {"max", FLOAT, 3, real_greatest},
    {"min", FLOAT, 3, real_least},
    {"rcp.rn", FLOAT, 2, real_reciprocal},
    {"sqrt.rn", FLOAT, 2, real_root},
    {"fma.rn", FLOAT, 4, real_fma},
    {"neg", FLOAT, 2, flip_sign},
    {"abs", FLOAT, 2, clear_sign},
    {"copysign", FLOAT, 3, copy_sign},

    {"cvt", ANY, 2, convert},
    {"cvt.rn", ANY, 2, convert_to_nearest},

    {"setp.eq", ANY, 3, compare, EQUAL},
    {"setp.ne", ANY, 3, compare, LESS | GREATER},
    {"setp.lt", ANY, 3, compare, LESS},
    {"setp.le", ANY, 3, compare, LESS | EQUAL},
    {"setp.gt", ANY, 3, compare, GREATER},
    {"setp.ge", ANY, 3, compare, GREATER | EQUAL},
    {"setp.equ", FLOAT, 3, compare, UNORDERED | EQUAL},
    {"setp.neu", FLOAT, 3, compare, UNORDERED | LESS | GREATER},
    {"setp.ltu", FLOAT, 3, compare, UNORDERED | LESS},
    {"setp.leu", FLOAT, 3, compare, UNORDERED | LESS | EQUAL},
    {"setp.gtu", FLOAT, 3, compare, UNORDERED | GREATER},
    {"setp.geu", FLOAT, 3, compare, UNORDERED | GREATER | EQUAL},
    {"setp.nan", FLOAT, 3, compare, UNORDERED},
    {"setp.num", FLOAT, 3, compare, LESS | EQUAL | GREATER},
    {NULL},
};
