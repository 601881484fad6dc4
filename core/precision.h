/* The roundings that a kernel is allowed to make. A zeroed ts_precision states nothing, which
 * means "what a good fused GPU kernel does"; each op settles what that is for its dtypes. */
#ifndef TS_CORE_PRECISION_H
#define TS_CORE_PRECISION_H

#include "core/dtype.h"
#include "core/memory.h"

typedef enum ts_stated {
    TS_UNSTATED,
    TS_NO,
    TS_YES
} ts_stated;

/* Intermediates that may be rounded to the storage dtype. */
enum {
    TS_ROUNDED_P = 1,              /* attention's P, before P V and P^T dO */
    TS_ROUNDED_DS = 2,             /* attention's dS, before dQ and dK */
    TS_ROUNDED_HEAD_SUMS = 4,      /* each query head's dK and dV, before the heads are added */
    TS_ROUNDED_P_BEFORE_DS = 8,    /* P again, before dS is formed from it */
    TS_ROUNDED_STATISTICS = 16,    /* a norm's mean and rstd, before they are used */
    TS_ROUNDED_INTERMEDIATES = 32, /* any step of a custom op; a norm's h, and h w */
    TS_ROUNDED_PARTIAL_SUMS = 64,  /* a sum, or the few parts that it is added up from */
    TS_ROUNDED_STEPS = 128,        /* those, and the result of every other step */
    TS_ROUNDED_OUTPUT_SUMS = 256,  /* the parts of attention's O, dQ, dK and dV, but of no score */
    TS_ROUNDED_BY_DEFAULT = TS_ROUNDED_P | TS_ROUNDED_DS | TS_ROUNDED_HEAD_SUMS,
    TS_ROUNDED_EAGERLY = 511 /* all of them */
};

typedef struct ts_precision {
    int accumulator_bits;       /* fraction bits; 0 when unstated */
    ts_dtype accumulator_range; /* the format whose exponents it has; f32 for a bare bit count */
    ts_stated truncating;       /* it adds as tensor cores do */
    ts_stated tf32;             /* f32 operands of products are cut to 10 bits */
    int64_t depth;              /* the longest chain of additions; 0 for the whole reduction */
    /* How `rounded` differs from TS_ROUNDED_BY_DEFAULT. A user's list sets both; a built-in
     * variant only adds. */
    unsigned also_rounded;
    unsigned not_rounded;
} ts_precision;

enum {
    TS_PRECISION_KEY_COUNT = 5
};

/* accumulator, truncating, depth, tf32, rounded */
extern const char *const ts_precision_keys[TS_PRECISION_KEY_COUNT];

unsigned ts_precision_rounded(const ts_precision *precision);

/* Whether the user has listed `rounded`, which makes any other rounding a bug. */
static inline bool ts_precision_is_contract(const ts_precision *precision) {
    return precision->not_rounded != 0;
}

/* The same precision, with these roundings too. */
ts_precision ts_precision_with(const ts_precision *precision, unsigned rounded);

/* "fused" or "eager", which stands for a value of `rounded`. */
bool ts_precision_set_preset(ts_precision *precision, const char *name, ts_error *error);

/* Sets one key. The value of `rounded` is a list with commas, a preset, or "none". */
bool ts_precision_set(ts_precision *precision, const char *key, const char *value, ts_error *error);

/* The text of a key's value as ts_precision_set reads it, or NULL when it is unstated. */
const char *ts_precision_get(const ts_precision *precision, const char *key, ts_arena *arena);

/* `base`, with whatever `over` states in its place. */
ts_precision ts_precision_merge(const ts_precision *base, const ts_precision *over);

#endif
