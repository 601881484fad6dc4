/* Where in an output the wrong elements lie. A defect in tiling or indexing leaves a pattern, and
 * rounding leaves none. */
#ifndef TS_RUNNER_DIAGNOSE_ERROR_PATTERN_H
#define TS_RUNNER_DIAGNOSE_ERROR_PATTERN_H

#include "kernels/ops/op.h"

typedef enum ts_pattern_kind {
    TS_AT_ONE_INDEX, /* low */
    TS_IN_LAST_TILE, /* low..high, where low is a multiple of the tile `step` */
    TS_IN_RANGE,     /* low..high */
    TS_EVERY_STEP,   /* low, low + step, ... */
    TS_PATTERN_KIND_COUNT
} ts_pattern_kind;

extern const char *const ts_pattern_names[TS_PATTERN_KIND_COUNT];

/* Along one axis, all of the elements keep to a part that chance would not have picked. */
typedef struct ts_pattern {
    ts_pattern_kind kind;
    int axis;
    const char *dim; /* "cols", "kv_heads * group" */
    int64_t low, high, step;
} ts_pattern;

typedef struct ts_error_pattern {
    int64_t count;
    int pattern_count;
    ts_pattern patterns[TS_MAX_RANK];
    const char *text; /* "in the last partial tile of 16 (cols 96..99)"; NULL for no elements */
} ts_error_pattern;

/* For distinct indices into one of the problem's outputs. Text comes from the arena. */
ts_error_pattern ts_locate(const ts_problem *problem, int output, const int64_t *indices,
                           int64_t count, ts_arena *arena);

#endif
