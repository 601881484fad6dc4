/* The limits on an op's description, and the few macros that every module uses. */
#ifndef TS_CORE_BASE_H
#define TS_CORE_BASE_H

#include <math.h>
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

/* For code that CUDA may compile too: a small function that is always inlined, and a short loop. A
 * card unrolls the loop whole, so that the arrays in it can be registers. */
#define TS_PRAGMA(words) _Pragma(#words)
#ifdef __CUDACC__
#define TS_UNROLL_BY(turns) _Pragma("unroll")
#define TS_INLINE static __host__ __device__ __forceinline__
#else
#define TS_UNROLL_BY(turns) TS_PRAGMA(GCC unroll turns)
#define TS_INLINE static inline __attribute__((always_inline, unused))
#endif

TS_INLINE int64_t ts_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

TS_INLINE int64_t ts_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* A step of a running maximum, which passes over a NaN candidate. Unlike fmax, it vectorises. */
TS_INLINE double ts_larger(double best, double candidate) {
    return candidate > best ? candidate : best;
}

TS_INLINE int64_t ts_pieces(int64_t length, int64_t piece) {
    return (length + piece - 1) / piece;
}

static inline size_t ts_align_up(size_t size, size_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

#endif
