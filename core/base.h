/* The limits on an op's description, and the few macros that every module uses. */
#ifndef TS_CORE_BASE_H
#define TS_CORE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fixed, so that a case needs no allocation. Attention uses about two thirds of each. */
enum {
    TS_MAX_DIMS = 10,
    TS_MAX_INPUTS = 14,
    TS_MAX_OUTPUTS = 10,
    TS_MAX_OPTIONS = 8
};

/* The length of an optional dim that a case leaves out. Zero is an ordinary length. */
#define TS_ABSENT ((int64_t)-1)

#define TS_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define TS_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

static inline int64_t ts_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ts_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* A step of a running maximum, which passes over a NaN candidate. Unlike fmax, it vectorises. */
static inline double ts_larger(double best, double candidate) {
    return candidate > best ? candidate : best;
}

static inline size_t ts_align_up(size_t size, size_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

#endif
