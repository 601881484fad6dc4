/* How one input's values are made: a distribution, and what is done to its draws afterwards. The
 * values depend only on this description, the seed and the tensor's shape and dtype. A "row" is a
 * run along the last axis. */
#ifndef TS_CASES_FILL_H
#define TS_CASES_FILL_H

#include "core/tensor.h"

typedef enum ts_dist {
    TS_NORMAL,     /* mean, std */
    TS_UNIFORM,    /* low, high */
    TS_INTEGERS,   /* low, high, inclusive */
    TS_CONSTANT,   /* value */
    TS_POWERS,     /* 2^k, for whole k from low to high */
    TS_NEIGHBOURS, /* value, and the next `ulps` floats above it */
    TS_CAUCHY,     /* center, scale: heavy tails */
    TS_DERIVED,    /* the op makes it from the other inputs: a saved result, or targets */
    TS_CAPTURED,   /* the values in the case's capture */
    TS_DIST_COUNT
} ts_dist;

typedef enum ts_sign {
    TS_ANY_SIGN,
    TS_POSITIVE,
    TS_NEGATIVE,
    TS_SIGN_COUNT
} ts_sign;

typedef enum ts_order {
    TS_SHUFFLED,
    TS_RISING, /* the whole tensor, so along every axis */
    TS_FALLING,
    TS_RISING_ROWS,
    TS_FALLING_ROWS,
    TS_ORDER_COUNT
} ts_order;

/* Where the special value goes. Random places come from the seed. */
typedef enum ts_where {
    TS_NOWHERE,
    TS_ONE,
    TS_ONE_PER_ROW,
    TS_FIRST,
    TS_LAST,
    TS_ROW_STARTS, /* the same leading part of every row, but never all of it */
    TS_ROW_ENDS,
    TS_ONE_ROW,
    TS_ALL_BUT_ONE,    /* of every row */
    TS_HALF,           /* each element, with probability 1/2 */
    TS_ABOVE_DIAGONAL, /* of the last two axes: a causal mask */
    TS_WHERE_COUNT
} ts_where;

/* Applied in the order of the fields. Finite values saturate at the dtype's largest. */
typedef struct ts_fill {
    ts_dist dist;
    double a, b; /* the distribution's parameters, as listed above */
    ts_sign sign;
    int row_spread; /* each row is scaled by 2^k, for a whole k within plus or minus this */
    ts_order order;
    ts_where where;
    double special;
} ts_fill;

/* A distribution with its usual parameters, and nothing done afterwards. */
ts_fill ts_fill_usual(ts_dist dist);

bool ts_fill_start(const char *dist, ts_fill *fill, ts_error *error);
bool ts_fill_set(ts_fill *fill, const char *key, const char *value, ts_error *error);

/* Refuses parameters that do not go together. Call it after the last ts_fill_set. */
bool ts_fill_check(const ts_fill *fill, ts_error *error);

/* The text form has no spaces: "normal", "uniform(-9,9)", "normal(0,1,order=rising)". */
bool ts_fill_parse(const char *text, ts_fill *fill, ts_error *error);
void ts_fill_print(const ts_fill *fill, ts_buffer *text);

/* Writes a dense tensor. Each operand of a case uses its own `stream`, below 2^16. */
void ts_fill_tensor(const ts_fill *fill, uint64_t seed, int stream, const ts_tensor *tensor,
                    ts_arena *arena);

/* The generator's stream from which that draws its values. */
uint64_t ts_fill_first_stream(int stream);

#endif
